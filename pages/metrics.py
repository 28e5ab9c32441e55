from elroi.ui import actions, charts, shell
from elroi.ui.metrics import sections


@actions.fragment
def below_first_charts(view: sections.View) -> None:
    """These wait for the first charts, since the browser would put them first."""
    if charts.are_drawn():
        sections.spent_by_run(view)
        sections.by_people(view)
        sections.by_step(view)
        sections.by_agent(view)
        sections.by_model(view)
        sections.by_version(view)
        sections.path(view)


with shell.page("Metrics", "Quality, attempts, tokens, time and cost."):
    if view := sections.filtered():
        sections.totals(view)
        sections.first_charts(view)
        below_first_charts(view)
