"""The Optimize tab: the cheapest model for each agent, with every choice that was tried."""

from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from elroi.errors import InputError
from elroi.experiments.searches import optimize
from elroi.experiments.searches.control import Stored
from elroi.experiments.searches.model_search import Verdict
from elroi.experiments.searches.optimize import Optimizing
from elroi.experiments.searches.optimize_result import (
    COLUMNS,
    VERDICTS,
    OptimizeResult,
    TriedChoice,
    percent,
    price,
)
from elroi.render import elements
from elroi.render.html import Content, tag
from elroi.render.palette import TONES, Tone
from elroi.squad.schema import Squad
from elroi.text import units
from elroi.ui import charts, components, pickers, session
from elroi.ui.evals.searches import Search, panel
from elroi.ui.evals.subject import Subject

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_KEPT: dict[str, Any] = {"persist_state": "session"}
_MARKS: dict[Verdict, tuple[Tone, str]] = {
    "present": ("neutral", "square"),
    "trying": ("neutral", "circle-open"),
    "kept": ("accent", "circle"),
    "worse": ("bad", "x"),
    "dearer": ("warn", "circle-open"),
    "unproven": ("warn", "diamond"),
    "confirmed": ("good", "star"),
}


def draw(subject: Subject) -> None:
    last = panel.latest(Optimizing, squad_id=subject.squad.id)
    with st.container(), components.error_boundary():
        _setup(subject, last)
    if last:
        panel.draw(last, partial(_findings, subject))
    else:
        hint = "Elroi tries cheaper models, and confirms its choice on fresh runs."
        components.empty_state("Find the cheapest model for each agent", hint, "savings")


def _setup(subject: Subject, last: Stored[OptimizeResult] | None) -> None:
    squad, before = subject.squad, last.search if last and isinstance(last.search, Optimizing) else None
    if not subject.cases:
        raise InputError("Models are judged on a squad's cases, and this one has none. Add some under Cases.")
    earlier = list(before.candidates) if before else []
    with st.container(horizontal=True, vertical_alignment="bottom"):
        models = pickers.several(
            "Models to choose from",
            dict.fromkeys((*pickers.model_choices(), *earlier)).keys(),
            key=f"optimize.models.{squad.id}",
            default=earlier or [name for name in ("fast", "strong") if name in session.models().suggestions],
            accept_new_options=True,
            placeholder="Choose, or type provider/model",
            **_KEPT,
        )
        drop = before.max_drop if before else optimize.DEFAULT_MAX_DROP
        max_drop = st.number_input(
            "Allowed drop, points",
            0.0,
            100.0,
            drop,
            1.0,
            "%g",
            key=f"optimize.max_drop.{squad.id}",
            help="How far the mean score, out of 100, may fall under the present squad's.",
            width=180,
            **_KEPT,
        )
        with st.popover("Options", icon=":material/tune:"):
            judge = pickers.model_picker(
                "Judge", key="optimize.judge", placeholder="The squad's judge", **_KEPT
            )
            cap = pickers.optional_number("Spending cap, USD", 0.0, key="optimize.cap")
            values = subject.ask_for_values()
    try:
        plan = optimize.plan_optimize(
            squad,
            subject.cases,
            models,
            max_drop=max_drop,
            cases_file=subject.cases_file.name if subject.cases_file else "",
            judge=judge,
            variables=values,
            keys=session.keys(),
        )
    except InputError as error:
        components.notice(str(error), "warn")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        panel.start_button(
            "Find the cheapest", plan, key="optimize.start", cap=cap, last=last, icon=":material/savings:"
        )
    for remark in optimize.remarks_of(plan):
        components.notice(remark, "warn")


def _findings(subject: Subject, stored: Stored[OptimizeResult]) -> None:
    result = stored.result
    with st.container():
        if result.status == "done":
            components.notice(result.sentence, "good" if result.confirmed else "neutral")
        if result.confirmed:
            _choice(subject, result)
    if len(result.tried) > 1:
        remark = "Bars are 95% intervals of the change. The dotted line is the allowed drop."
        components.html(elements.heading("Quality against cost", remark))
        charts.show(trade_off(result), key="optimize.figure", height=320)
        rows = (_row(subject.squad, each) for each in result.tried)
        remark = "In order, each against the present squad. The next choice builds on one that is kept."
        components.html(elements.heading("Every choice tried", remark))
        components.html(
            tag("div.cmp-table.ev-tried", elements.block_table(COLUMNS, rows)),
            map(elements.note, result.remarks),
        )


def _row(squad: Squad, choice: TriedChoice) -> list[Content]:
    verdict, *figures, label = choice.row
    models = [
        tag("div.ev-choice", elements.agent(squad, agent), tag("span", model))
        for agent, model in choice.changes.items()
    ]
    return [elements.badge(verdict, _MARKS[choice.verdict][0]), *figures, models or label]


def _choice(subject: Subject, result: OptimizeResult) -> None:
    """Draw the confirmed models with their figures, and Apply."""
    squad, found = subject.squad, result.confirmation
    if found is None:
        return
    components.stats(
        [
            ("Saving", percent(result.saving), ""),
            ("Cost of 1,000 runs", price(found.cost), f"from {price(result.tried[0].cost)}"),
            ("Change of score", units.signed(found.mean or 0), f"95% interval {found.span}"),
            ("Fresh runs", f"{found.cases * found.trials:,}", "of each squad"),
        ]
    )
    rows = (
        (elements.agent(squad, agent), was, result.changes.get(agent) or elements.muted("the same"))
        for agent, was in result.present.items()
    )
    components.html(tag("div.cmp-table.ev-models", elements.block_table(("Agent", "Was", "Cheapest"), rows)))
    if optimize.is_applied(result, squad):
        components.notice(
            "The squad has these models. Its history keeps the version before.", "good", "Applied."
        )
    elif optimize.is_outdated(result, squad):
        components.notice(
            "The squad has changed since this search. Search again to apply its models.", "warn"
        )
    elif panel.apply_button("Apply", key="optimize.apply", state=(result.id, squad.version)):
        optimize.apply_models(result, squad)
        st.rerun()


def trade_off(result: OptimizeResult) -> "Figure":
    """Return every choice's score against its cost, with the lowest score that is allowed."""
    from plotly.graph_objects import Figure

    figure = Figure()
    for verdict, (tone, symbol) in _MARKS.items():
        shown = [each for each in result.tried if each.verdict == verdict and each.score is not None]
        if not shown:
            continue
        margins = [(each.interval[1] - each.interval[0]) / 2 if each.interval else 0 for each in shown]
        figure.add_scatter(
            x=[1000 * each.cost for each in shown],
            y=[each.score for each in shown],
            name=VERDICTS[verdict],
            mode="markers",
            marker={"color": TONES[tone], "symbol": symbol, "size": 17 if verdict == "confirmed" else 10},
            error_y={"array": margins, "color": TONES[tone], "thickness": 1, "width": 3},
            hovertext=[
                "<br>".join(
                    (
                        *(charts.text(line) for line in each.label.split(", ")),
                        f"score {units.score(each.score)}" + f", {each.gap}" * bool(each.changes),
                        charts.text(f"{price(each.cost)} for 1,000 runs"),
                    )
                )
                for each in shown
            ],
            hoverinfo="text",
        )
    if (present := result.tried[0].score) is not None:
        figure.add_hline(
            present - result.max_drop, line={"color": TONES["neutral"], "dash": "dot", "width": 1.5}
        )
    figure.update_xaxes(title="Cost of 1,000 runs, USD", rangemode="tozero", exponentformat="none")
    figure.update_yaxes(title="Mean score")
    figure.update_layout(showlegend=True)
    return figure


SEARCH = Search("Optimize", 30, tab=draw)
