"""Puts the run view together, and keeps it current while the run goes on."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from elroi.engine.trace import Trace
from elroi.errors import ElroiError
from elroi.service.resuming import resume, why_not_resumable
from elroi.service.signals import stop
from elroi.ui import live, parts, visit
from elroi.ui.run import address, header, inspector, overview, source, timeline
from elroi.ui.run.extensions import extensions

_SUMMARY_SECONDS = 0.5
# Another tab, or the command line, may continue a paused run.
_PAUSED_SECONDS = 2.0

_TABS = {"Overview": overview.draw, "Inspector": inspector.draw, "Timeline": timeline.draw}


def run_view(run_id: str) -> Trace:
    """Draw a run; a page holds one. Raises `NotFoundError` for an unknown id."""
    trace = source.trace(run_id)
    with st.container(key="el-run"):
        with st.container(horizontal=True, vertical_alignment="center", key="el-run-head"):
            st.html(header.request_html(trace))
            with st.container(horizontal=True, width="content", key="el-run-actions"):
                _actions(trace)
        _follow(trace, _summary, _SUMMARY_SECONDS if trace.live else _PAUSED_SECONDS)
        _panels(trace)

        added = {tab.title: tab.draw for each in extensions() for tab in each.tabs if tab.when(trace)}
        title, place = address.tabs([*_TABS, *added], parameter="tab")
        with place:
            if title in added:
                _calmly(added[title], trace)
            elif trace.live:
                _follow(trace, _TABS[title], live.TICK_SECONDS)
            else:
                _TABS[title](trace)
    return trace


def _follow(first: Trace, draw: Callable[[Trace], None], seconds: float) -> None:
    """Draw now, and again on a timer. A new status redraws the page, which is what ends the timer."""
    run_id, status, unseen = first.run_id, first.status, [first]

    @st.fragment(run_every=seconds if first.live or status == "paused" else None)
    def tick() -> None:
        trace = unseen.pop() if unseen else source.trace(run_id)
        if trace.status != status:
            st.rerun()
        draw(trace)

    tick()


def _summary(trace: Trace) -> None:
    live.html(header.summary_html(trace), key="run.summary")


def _actions(trace: Trace) -> None:
    has_panel = trace.status == "paused" and any(each.paused for each in extensions())
    if why_not_resumable(trace) is None and not has_panel:
        tip = "Go on from the last finished call, which is not paid for again."
        if st.button("Resume", key="run.resume", icon=":material/play_arrow:", type="primary", help=tip):
            _control(partial(resume, keys=visit.keys()), trace)
    if (trace.live or trace.status == "paused") and st.button("Stop", key="run.stop", icon=":material/stop:"):
        _control(stop, trace)
    if not trace.live:
        for action in (action for each in extensions() for action in each.actions):
            _calmly(action, trace)


def _control(order: Callable[[str], object], trace: Trace) -> None:
    try:
        order(trace.run_id)
    except ElroiError as error:
        st.session_state["run.problem"] = str(error)
    st.rerun()


def _panels(trace: Trace) -> None:
    # One container, so that the tabs keep their place in the page whatever is drawn here.
    with st.container(key="el-run-panels"):
        if problem := st.session_state.pop("run.problem", None):
            parts.problem(problem)
        for each in extensions():
            for panel in (*each.banners, *(each.paused if trace.status == "paused" else ())):
                _calmly(panel, trace)


def _calmly(draw: Callable[[Trace], None], trace: Trace) -> None:
    """A refusal in one part leaves the rest of the run in view."""
    try:
        draw(trace)
    except ElroiError as error:
        parts.problem(error)
