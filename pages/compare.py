import streamlit as st

from elroi.ui import components, links, shell, visitors
from elroi.ui.compare import listing, results, setup
from elroi.ui.evals.searches import diagnose
from elroi.ui.evals.subject import squad_menu
from elroi.ui.run import address

_SETUPS = {"Quick look": setup.quick_look, "Experiment": setup.experiment}

opened = st.query_params.get("experiment")
caption = "Models, versions and squads side by side, and whether the difference is real."
with shell.page("Compare", caption, heading=not opened):
    if not opened and st.query_params.get("view", "").lower() == "cases":
        links.go("evals", **st.query_params.to_dict() | {"view": "cases"})
    components.style("compare/compare.css")
    if opened:
        results.draw(opened, diagnose.of_experiment)
    else:
        title, place = address.tabs(
            [*(_SETUPS if visitors.may("owner") else ["Quick look"]), "History"], parameter="view"
        )
        with place:
            if title == "History":
                listing.draw()
            elif subject := squad_menu(st.container(), key="compare.squad"):
                _SETUPS[title](subject.entry, subject.squad)
