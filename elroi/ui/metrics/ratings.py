"""People's ratings of the runs that Metrics counts, and how often the judge agrees with them."""

from collections.abc import Sequence

from elroi.render.html import tag
from elroi.service import feedback
from elroi.service.feedback import Rated
from elroi.text import units
from elroi.text.units import percent
from elroi.ui import components, links, visitors
from elroi.ui.metrics import drawing, tables

_MOST_DISAGREEMENTS = 5


def draw(rated: Sequence[Rated], counted: int) -> None:
    if not rated:
        cure = " Review some under Evals." * visitors.may("owner")
        drawing.section("People's ratings", f"None of these runs has a thumb yet.{cure}")
        return
    drawing.section(
        "People's ratings",
        "One rating a run: the owner's, or else a complaint before praise. Agreement counts the rated runs that "
        "the judge scored, and that nobody edited.",
    )
    agreement, good = feedback.agreement(rated), sum(each.feedback.good for each in rated)
    scored = agreement.marked
    components.stats(
        [
            ("Rated", f"{len(rated):,}", f"of {units.plural(counted, 'run')}"),
            ("Found good", percent(good / len(rated)), f"({good:,} of {len(rated):,})"),
            ("Judge agrees", percent(agreement.agreed / scored), f"({agreement.agreed:,} of {scored:,})")
            if scored
            else ("Judge agrees", "–", "none was scored"),
            ("Judge too kind", f"{agreement.too_kind:,}" if scored else "–", "passed, but found bad"),
            ("Judge too harsh", f"{agreement.too_harsh:,}" if scored else "–", "failed, but found good"),
        ]
    )
    disputed = [each for each in rated if feedback.judge_passed(each.run) == (not each.feedback.good)]
    if disputed:
        rows = [_row(each) for each in disputed[:_MOST_DISAGREEMENTS]]
        tables.table(["The latest disagreements"], ["The judge's score", "People found it"], rows)


def _row(rated: Rated) -> list[str]:
    link = tag("a", tables.name_html(rated.run.prompt), href=links.url("runs", run=rated.run.id))
    return [link, units.score(rated.run.score), rated.feedback.word]
