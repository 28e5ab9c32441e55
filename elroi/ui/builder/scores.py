def scores_html(squad_id):
    return {}
