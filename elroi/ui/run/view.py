"""Puts the run view together."""

from functools import partial

import streamlit as st

from elroi.analysis import labels
from elroi.render import attachments, elements
from elroi.render.html import Markup, join, tag
from elroi.render.totals import summary
from elroi.service.control import stop
from elroi.service.resuming import resume, why_not_resumable
from elroi.text import units
from elroi.trace.report import warnings_of
from elroi.trace.search import SEARCH, editor_of
from elroi.trace.trace import LIVE, Trace
from elroi.ui import actions, components, menus, session, thumbs, visitors
from elroi.ui.run import approval, panels, tabs
from elroi.ui.run.extensions import extensions

_PROBLEM = "run.problem"
_WATCH_SECONDS = 2
_LONGEST_REQUEST = 5000


def run_view(run_id: str) -> Trace:
    """Draw a run; a page holds one. Raises `NotFoundError` for an unknown id."""
    trace = session.run(run_id)
    status = trace.status
    with st.container(key="el-run"):
        with st.container(horizontal=True, vertical_alignment="center", key="el-run-head"):
            components.html(request_html(trace))
            with st.container(horizontal=True, width="content", key="el-run-actions"):
                _actions(trace)
        panels.draw(trace, panels.place("summary", summary(trace)), key="run.summary")
        _banners(trace)

        if trace.live:
            # The feed's address holds the open tab, so the summary must be drawn with it.
            with st.container():
                _tabs(trace)
        else:
            _tabs_alone(trace.run_id, _state(trace))
        if status in LIVE or status == "paused" or labels.run_status(trace) == "incomplete":
            actions.fragment(_watch, run_every=_WATCH_SECONDS)(trace.run_id, _state(trace))
    return trace


@actions.fragment
def _tabs_alone(run_id: str, drawn: tuple[str, ...]) -> None:
    """Draw the tabs as a fragment, so that a click on a tab or a step leaves the rest of the page as it is."""
    actions.leave_buttons_to_page()
    trace = session.run(run_id)
    if _state(trace) != drawn:
        st.rerun()
    _tabs(trace)


def _tabs(trace: Trace) -> None:
    params = st.query_params.to_dict()
    panels.draw(trace, tabs.tabs_html(trace, params), key="run.tabs", previewed=True)
    if draw := tabs.open_tab(trace, params).draw:
        with components.error_boundary():
            draw(trace)


def _state(trace: Trace) -> tuple[str, ...]:
    spans = trace.spec.received.records if trace.spec.received else 0
    return trace.status, str(spans), *(each.key for each in trace.approvals)


def _watch(run_id: str, drawn: tuple[str, ...]) -> None:
    """Redraw when the status changes unseen by the feed: in a hidden tab, or on a resume from elsewhere."""
    if _state(session.run(run_id)) != drawn:
        st.rerun()


def _actions(trace: Trace) -> None:
    has_panel = trace.status == "paused" and any(each.paused for each in extensions())
    if why_not_resumable(trace) is None and not has_panel:
        tip = "Go on from the last finished call, which is not paid for again."
        if actions.button(
            "Resume where it stopped",
            key="run.resume",
            by=trace,
            state=(trace.run_id, trace.seq),
            icon=":material/play_arrow:",
            type="primary",
            help=tip,
        ):
            squad = session.squad_or_none(trace.squad.id)
            actions.apply_and_redraw(
                partial(resume, trace.run_id, squad=squad, keys=session.keys()), _PROBLEM
            )
    if (trace.live or trace.status == "paused") and actions.button(
        "Stop", key="run.stop", by=trace, state=trace.run_id, icon=":material/stop:"
    ):
        actions.apply_and_redraw(partial(stop, trace.run_id), _PROBLEM)
    if not trace.live:
        with menus.menu("Go again", key="run.again", icon="replay"):
            for item in (item for each in extensions() for item in each.again):
                item(trace)
    for each in extensions():
        for action in each.live_actions if trace.live else each.actions:
            with components.error_boundary():
                action(trace)
    if not trace.live and visitors.may("owner"):
        with menus.menu("More", key="run.more", icon="more_horiz"):
            for item in (item for each in extensions() for item in each.more):
                item(trace)
    thumbs.draw(trace)


def _banners(trace: Trace) -> None:
    # One container, so that the tabs keep their place in the page whatever is drawn here.
    with st.container(key="el-run-banners"):
        actions.show_refusal(_PROBLEM)
        approval.panel(trace)
        is_held = trace.status == "paused" and (trace.holds or not trace.approvals)
        for each in extensions():
            for banner in (*each.banners, *(each.paused if is_held else ())):
                with components.error_boundary():
                    banner(trace)


def request_html(trace: Trace) -> Markup:
    """The request, with the run's status and what else marks it."""
    prompt, spec = trace.spec.prompt, trace.spec
    if len(prompt) > _LONGEST_REQUEST:
        prompt = f"{prompt[:_LONGEST_REQUEST]}… (the inspector has all {len(prompt):,} characters)"
    badges = elements.status(labels.run_status(trace)) + elements.simulation(trace)
    if spec.received:
        badges += elements.badge(
            labels.provenance(trace), "neutral", "sensors", f"Trace {spec.received.trace_id}"
        )
    if spec.fork:
        badges += elements.badge("Fork", "neutral", "call_split", f"Of run {spec.fork.run_id[:8]}")
    if spec.origin == SEARCH:
        badges += elements.badge(
            "Made by a search", "neutral", "troubleshoot", "It stays out of Runs and Metrics."
        )
    elif trace.edited:
        badges += elements.badge(
            f"Edited by {editor_of(trace.spec)}", "warn", "edit", "It stays out of comparisons."
        )
    if trace.spec.side:
        about = f", about run {trace.spec.about[:8]}" if trace.spec.about else ""
        badges += elements.badge(f"Side run: {labels.SIDE_RUNS[trace.spec.side]}{about}")
    if not trace.live and (warnings := warnings_of(trace.root)):
        badges += elements.badge(
            units.plural(len(warnings), "warning"), "warn", "warning", "\n".join(warnings)
        )
    badges += attachments.badges(spec.files)
    facts = labels.dotted(trace.squad.name, session.when(trace.created_at), f"run {trace.run_id[:8]}")
    return join(
        tag("div.el-request", prompt),
        tag("div.el-row", badges, elements.muted(facts), data_run_status=trace.status),
    )
