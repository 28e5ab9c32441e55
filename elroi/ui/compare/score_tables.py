"""An experiment's tables: its figures, and the heat map of cases by variants, whose cells open their runs."""

import math

import streamlit as st

from elroi.experiments.reports.tables import Table, TableCell, cell_figure
from elroi.experiments.result import CaseRow, Comparison
from elroi.experiments.statistics import Summary
from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.render.palette import series_colour
from elroi.trace.experiment import DEFAULT_PASS_MARK
from elroi.ui import components, live
from elroi.ui.run import address

_PAGE = 25


def heat_map(result: Comparison) -> None:
    # Rows that moved while results came in would be hard to click.
    settled = not result.experiment.live and len(result.names) > 1
    rows = result.disagreements_first if settled else result.rows
    note = f"Mean first-attempt scores{', disagreements first' * settled}. A cell opens its runs."
    components.html(elements.heading("Cases", note))
    place, page = st.container(), 1
    if len(rows) > _PAGE:
        key = f"compare.page.{result.experiment.id}"
        page = st.pagination(math.ceil(len(rows) / _PAGE), key=key, persist_state="session")
    head = join(
        tag("th", elements.named(name, series_colour(index))) for index, name in enumerate(result.names)
    )
    body = join(_row(result, row) for row in rows[(page - 1) * _PAGE : page * _PAGE])
    with place:
        clicked = live.html(
            tag(
                "div.cmp-table.cmp-heat",
                tag("table", tag("thead", tag("tr", tag("th", "Case"), head)), tag("tbody", body)),
                style=f"--variants:{len(result.names)}",
            ),
            key="compare.heat_map",
        )
    if clicked:
        cell = dict(zip(("case", "variant", "trial"), clicked.split(":"), strict=False))
        address.replace(experiment=result.experiment.id, judge=st.query_params.get("judge"), **cell)


def _row(result: Comparison, row: CaseRow) -> Markup:
    cells = []
    for variant, cell in enumerate(row.cells):
        figure = cell_figure(cell)
        # What went wrong is what the reader came for.
        repeat = next((trial.repeat for trial in cell.trials if trial.outcome != "passed"), 0)
        cells.append(
            tag(
                "td",
                tag(
                    "button.cmp-cell",
                    figure_html(figure),
                    data_action=f"{row.index + 1}:{variant + 1}:{repeat + 1}",
                    style=_heat(cell, result.design.minimum or DEFAULT_PASS_MARK),
                    title=f"{result.names[variant]}: {figure}",
                ),
            )
        )
    title = row.title
    return tag("tr", tag("th", tag("small", row.index + 1), title, title=title), cells)


def _heat(cell: Summary, middle: float) -> str:
    """A cell's style: green above the pass mark, red under it, and an edge where a run failed."""
    failed, style = cell.runs - cell.passed, ""
    if failed:
        style = f"--edge:var(--el-{'neutral' if failed == cell.count('outage') else 'bad'});"
    if (score := cell.mean_first_score) is None:
        return style
    tone, reach = ("good", 100 - middle) if score >= middle else ("bad", middle)
    return f"{style}--heat:var(--el-{tone});--strength:{10 + 34 * abs(score - middle) / max(reach, 1):.0f}%"


def figure_html(figure: TableCell) -> Markup:
    return join(tag("b", figure.value), tag("small", figure.note))


def table_html(table: Table, names: list[str], kind: str) -> Markup:
    """A table of figures, in which a variant's name has its colour."""

    def cell(title: str, figure: TableCell) -> Markup:
        if title in ("Variant", "Against"):
            note = tag("small", figure.note)
            name = elements.named(figure.value, series_colour(names.index(figure.value)))
            return tag("th", name, note, data_label=title if title == "Against" else None)
        return tag("td", figure_html(figure), data_label=title)

    head = join(tag("th", title) for title in table.header)
    rows = join(tag("tr", map(cell, table.header, row)) for row in table.rows)
    whole = tag("table.el-blocks", tag("thead", tag("tr", head)), tag("tbody", rows))
    return tag(f"div.cmp-table.cmp-{kind}", whole)
