"""Diff: this run against its parent, or against any other."""

import streamlit as st

from elroi.analysis import labels
from elroi.analysis.matching import phrase_in
from elroi.render import elements
from elroi.render.html import Markup
from elroi.service import runs
from elroi.service.history import RunFilter, RunSummary, find_summaries, list_runs
from elroi.text import excerpt, units
from elroi.trace.outcome import final_answer, shown_status
from elroi.trace.spec import RECEIVED
from elroi.trace.trace import Trace
from elroi.ui import components, pickers, visitors
from elroi.ui.debugger import blame_tab
from elroi.ui.debugger.diff_view import draw_diff
from elroi.ui.debugger.persona import offer_to_save
from elroi.ui.run import overview
from elroi.ui.run.panels import Params

_MOST_OFFERED = 100
_KEY = "diff.against"


def while_live(trace: Trace, params: Params) -> Markup:
    if not trace.live:
        return Markup()
    return elements.note("The diff appears here when the run ends.") + overview.tab_html(trace, params)


def draw(trace: Trace) -> None:
    if trace.live:
        return
    components.style("debugger/debugger.css")
    verdict, choice = st.columns([9, 11], vertical_alignment="center")
    with choice:
        other_id = _choose(trace)
    if other_id is None:
        components.blank("There is no other run yet. Fork this one, or run the squad again.")
        return
    other, fork = runs.load(visitors.find_run(other_id)), trace.spec.fork
    if fork and fork.run_id == other.run_id:
        a, b, names = other, trace, ("Parent", "This fork")
    elif other.spec.fork and other.spec.fork.run_id == trace.run_id:
        a, b, names = trace, other, ("This run", "Its fork")
    else:
        a, b, names = other, trace, ("The other run", "This run")
    with verdict:
        _proof(a, b, names)
    draw_diff(a, b, key="diff.view", names=names)
    if fork and fork.persona and fork.step:
        agent = next((step.agent for step in trace.steps if step.id == fork.step), None)
        if agent:
            offer_to_save(trace, agent.id, agent.description)


def _proof(a: Trace, b: Trace, names: tuple[str, str]) -> None:
    """Whether the phrase that was blamed is still in the answer."""
    phrase, answer = phrase_in(final_answer(a) or "", blame_tab.phrase()), final_answer(b)
    if phrase is None or answer is None:
        old, new = (name.lower().replace("parent", "the parent") for name in names)
        components.note(f"Struck-out words are only in {old}, and underlined words only in {new}.")
        return
    quoted = f"“{excerpt(blame_tab.phrase(), 60)}”"
    if phrase.spans(answer):
        components.notice(f"{quoted} is still in the answer. Blame shows by which way.", "warn")
    elif b.status == "accepted":
        components.notice(f"{quoted} is gone from the answer.", "good")
    else:
        components.notice(f"{quoted} is gone from the answer, but that answer has not been accepted.", "warn")


def _choose(trace: Trace) -> str | None:
    titles = _candidates(trace)
    chosen = st.query_params.get("against") or next(iter(titles), None)
    if chosen is None:
        return None
    titles.setdefault(chosen, excerpt(chosen, 40))
    pickers.select(
        "Compare with",
        {run_id: f"Against {title}" for run_id, title in titles.items()},
        key=_KEY,
        value=chosen,
        on_change=lambda run_id: st.query_params.update(against=run_id.strip()),
        accept_new_options=True,
        placeholder="Choose a run, or paste its id",
        label_visibility="collapsed",
    )
    return chosen


def _candidates(trace: Trace) -> dict[str, str]:
    """Runs to compare with, nearest first: the parent, forks, the squad's others, and the latest."""
    titles, fork = {}, trace.spec.fork
    if fork and any(map(visitors.may_list, find_summaries([fork.run_id]))):
        titles[fork.run_id] = f"its parent, {fork.run_id[:8]}"
    for wanted in (RunFilter(parent_id=trace.run_id), RunFilter(squad_id=trace.squad.id), RunFilter()):
        for run in list_runs(visitors.listed(wanted), limit=_MOST_OFFERED):
            if run.id != trace.run_id:
                titles.setdefault(
                    run.id, ("its fork, " if run.parent_id == trace.run_id else "") + _title(run)
                )
    return titles


def _title(run: RunSummary) -> str:
    status = shown_status(run.status, orchestrated=run.origin != RECEIVED)
    score = status if run.score is None else f"score {units.score(run.score)}"
    return labels.dotted(run.id[:8], run.squad_name, run.model, score, excerpt(run.prompt, 60))
