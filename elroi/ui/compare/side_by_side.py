"""One case: every variant's run in a column, live or finished, and how two of them differ."""

from dataclasses import replace

import streamlit as st

from elroi.errors import NotFoundError
from elroi.experiments import queries
from elroi.experiments.reports.tables import name_figure
from elroi.experiments.result import Comparison
from elroi.render import elements, markdown
from elroi.render.html import Markup, join, tag
from elroi.service import feedback, runs
from elroi.service.history import Follower
from elroi.squad.cases import Case
from elroi.text import clipped
from elroi.trace.experiment import trial_run_id
from elroi.trace.outcome import final_score
from elroi.ui import actions, components, links, live, pickers, visitors
from elroi.ui.compare.columns import Column, column_html
from elroi.ui.debugger.diff_view import draw_diff
from elroi.ui.run import address

_FOLLOWERS = "compare.followers"
_MARKS = ("good", "bad", "unmark")
_SHOWN_CHARACTERS = 5000


def draw(result: Comparison, case: int) -> None:
    components.html(_case_html(result.cases[case], case))
    if result.experiment.kind == "quick" and result.warnings:
        components.html(tag("div.cmp-stack", (elements.notice(w, "warn") for w in result.warnings)))
    repeat = address.number("trial", result.design.trials) or 0
    if result.design.trials > 1:
        _choose_trial(result.design.trials, repeat)
    columns = _columns(result, case, repeat)
    waiting = result.experiment.status == "running" and not all(column.trial for column in columns)
    unseen, finished = [columns], [column.trial is not None for column in columns]

    def tick() -> None:
        shown = unseen.pop() if unseen else _columns(result, case, repeat)
        if all(column.trial for column in shown) and not all(finished):
            st.rerun()
        html = join(column_html(column, may_mark=visitors.may("owner")) for column in shown)
        if action := live.html(tag("div.cmp-columns", html), key="compare.columns"):
            _act(action, shown)

    actions.fragment(tick, run_every=live.TICK_SECONDS if waiting else None)()
    if not waiting:
        _diff(columns)


def _case_html(case: Case, index: int) -> Markup:
    texts = {
        f"Case {index + 1}: {case.name}" if case.name else "Prompt": case.prompt,
        "Files": "\n".join(case.files),
        "Expected": case.expected,
        "Criteria": case.criteria,
        "Checks": "\n".join(check.label for check in case.checks),
    }
    blocks = (
        tag("div", tag("h2", title), markdown.plain(clipped(text, _SHOWN_CHARACTERS)))
        for title, text in texts.items()
        if text
    )
    return tag("div.el-card.cmp-case", blocks)


def _choose_trial(trials: int, repeat: int) -> None:
    pickers.switch(
        "Trial",
        {number: f"Trial {number}" for number in range(1, trials + 1)},
        key="compare.trial",
        value=repeat + 1,
        on_change=lambda number: st.query_params.update(trial=str(number)),
    )


def _columns(result: Comparison, case: int, repeat: int) -> list[Column]:
    ids = [trial_run_id(result.experiment.id, variant, case, repeat) for variant in range(len(result.names))]
    finished = {
        trial.run_id: (trial, text) for trial, text in queries.texts(result, queries.refreshed(result, ids))
    }
    kept: dict[str, Follower] = st.session_state.get(_FOLLOWERS, {})
    followers = st.session_state[_FOLLOWERS] = {}
    columns = []
    for variant, run_id in enumerate(ids):
        try:
            follower = kept.get(run_id) or runs.follow(run_id)
            trace, followers[run_id] = follower.refresh(), follower
        except NotFoundError:
            trace = None
        trial, text = finished.get(run_id, (None, None))
        if trial and text:
            text = replace(text, reason=result.why_failed(trial, text.reason))
        name = name_figure(result.design.variants[variant])
        columns.append(Column(variant, name.value, name.note, run_id, trace, trial, text))
    return columns


def _act(action: str, columns: list[Column]) -> None:
    verb, _, run_id = action.partition(":")
    if run_id not in (column.run_id for column in columns):
        return
    if verb == "open":
        links.open_run(run_id)
    if verb in _MARKS and visitors.may("owner"):
        if verb == "unmark":
            feedback.withdraw(run_id)
        else:
            feedback.give(run_id, verb == "good")
        st.rerun()


def _diff(columns: list[Column]) -> None:
    traces = {column.variant: column.trace for column in columns if column.trace and not column.trace.live}
    if len(traces) < 2:
        return
    clicked = address.number("variant", len(columns))
    first, *rest = traces
    pair = [first, clicked if clicked in rest else rest[0]]
    is_regraded = any(
        each.trace and each.trial and final_score(each.trace) not in (None, each.trial.score)
        for each in columns
    )
    remark = "Scores here are the quality gate's. Those above were given after the run." * is_regraded
    components.html(elements.heading("How the runs differ", remark))
    if len(traces) > 2:
        with st.container(horizontal=True):
            for side, label in enumerate(("From", "To")):
                pair[side] = pickers.select(
                    label,
                    {variant: columns[variant].name for variant in traces},
                    default=pair[side],
                    key=f"compare.diff.{side}.{columns[0].run_id}.{clicked}",
                    width=300,
                )
    a, b = pair
    draw_diff(traces[a], traces[b], key="compare.diff", names=(columns[a].name, columns[b].name))
