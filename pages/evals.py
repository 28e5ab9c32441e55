from collections.abc import Callable

from elroi.ui import components, shell, visitors
from elroi.ui.evals import cases_table, results, review
from elroi.ui.evals.searches import searches
from elroi.ui.evals.subject import Subject, choose_subject
from elroi.ui.run import address

with shell.page("Evals", heading=False):
    components.style("compare/compare.css")
    components.style("evals/evals.css")
    if subject := choose_subject():
        tabs: dict[str, Callable[[Subject], None]] = {
            "Results": results.draw,
            "Cases": cases_table.draw,
            "Review": review.draw,
        }
        tabs |= {search.title: search.tab for search in searches() if search.tab}
        title, place = address.tabs(list(tabs) if visitors.may("owner") else ["Cases"], parameter="view")
        with place:
            tabs[title](subject)
