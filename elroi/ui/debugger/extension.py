"""Plugs the debugger into the run view and the Playground."""

from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.trace.abilities import can
from elroi.trace.outcome import kept_steps, step_name
from elroi.trace.trace import Call, Trace
from elroi.ui import access, menus
from elroi.ui.debugger import (
    blame_tab,
    breakpoints,
    diff_tab,
    fork_tab,
    freeze,
    hints,
    make_squad,
    try_tab,
)
from elroi.ui.run import address
from elroi.ui.run.extensions import Extension, Section, Tab


def _call_actions(trace: Trace, call: Call) -> Markup:
    if access.view_only():
        return Markup()
    buttons = _button("Try this call", "experiment", tab="try", call=call.key)
    if can(trace, "run_again") and call.execution in kept_steps(trace):
        return _button("Fork here", "call_split", tab="fork", step=step_name(call.execution)) + buttons
    return buttons


def _button(text: str, icon: str, **params: str) -> Markup:
    action = address.move(**params)
    return tag("button.el-outlined", elements.icon(icon), text, data_action=action, data_no_preview=True)


def _ways_to_fix(trace: Trace) -> None:
    purpose = "A new run with one step changed. Whatever the change does not reach is reused."
    can_fork = can(trace, "run_again") and not trace.spec.side
    if can_fork and menus.item(
        "Fork from a step", purpose, key="run.fork", icon="call_split", state=trace.run_id
    ):
        address.show(tab="fork")
    purpose = "Edit one call and send it alone. The run stays as it is."
    if trace.calls and menus.item(
        "Try one call", purpose, key="run.try", icon="experiment", state=trace.run_id
    ):
        address.show(tab="try")


EXTENSION = Extension(
    tabs=[Tab("blame", "Blame", blame_tab.draw)],
    fixes=[
        Tab("fork", "Fork from a step", fork_tab.draw, when=lambda trace: not trace.spec.side),
        Tab("try", "Try one call", try_tab.draw, when=lambda trace: not access.view_only()),
        Tab("diff", "Diff two runs", diff_tab.draw, html=diff_tab.while_live),
    ],
    sections=[Section("hints", "overview", hints.hints_html, when=lambda trace: not trace.live)],
    actions=[make_squad.action],
    again=[_ways_to_fix],
    more=[freeze.item],
    live_actions=[breakpoints.pause_button],
    paused=[breakpoints.panel],
    call_actions=[_call_actions],
    start_options=[breakpoints.start_options],
)
