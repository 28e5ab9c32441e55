"""Where a run should pause, and the panel of a run that has."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from elroi.analysis.labels import last_call
from elroi.engine.call_spec import digest
from elroi.engine.preview import next_call_spec
from elroi.errors import ElroiError
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.render.palette import JUDGE
from elroi.service import breakpoints
from elroi.service.control import pause
from elroi.service.documents import fetcher
from elroi.service.resuming import edit_instruction, edit_output, resume
from elroi.squad.schema import Squad
from elroi.trace.segments import Segment
from elroi.trace.spec import Breakpoints
from elroi.trace.trace import Hold, Trace
from elroi.ui import access, actions, components, key_offer, pickers, session, visitors
from elroi.ui.debugger import plan_editor

_STEP_HELP = "Do what comes next, and pause again."


def start_options(squad: Squad) -> dict[str, Any]:
    if access.view_only():
        return {}
    tip = "Review and edit each plan before any of its steps is paid for."
    plan = st.toggle("Pause on the plan", key="breakpoints.plan", help=tip, persist_state="session")
    names = {agent.id: agent.name for agent in squad.agents}
    before, after = (
        pickers.several(
            f"Pause {point}",
            names,
            key=f"breakpoints.{point}.{squad.id}",
            placeholder="No agent",
            persist_state="session",
        )
        for point in ("before", "after")
    )
    return {"breakpoints": Breakpoints(plan=plan, before=tuple(before), after=tuple(after))}


def pause_button(trace: Trace) -> None:
    tip = "The calls under way end, and no other starts."
    if actions.button("Pause", key="run.pause", state=trace.run_id, icon=":material/pause:", help=tip):
        pause(trace.run_id)
        st.toast("The run pauses when the calls under way have ended.", icon=":material/pause:")


def panel(trace: Trace) -> None:
    components.style("debugger/debugger.css")
    with st.container(border=True, key="el-paused", gap="small"):
        # The buttons stand above all that an edit can move, so that a click that ends an edit still lands.
        with st.container(horizontal=True, vertical_alignment="center"):
            hold = _choose(trace)
            # An edit adds to the log, so the pause is known by where it waits and what was called before it.
            places = [(each.execution.key, each.point, each.attempt) for each in trace.holds]
            here: dict[str, Any] = {"by": trace, "state": (trace.run_id, len(trace.calls), places)}
            step = actions.button(
                "Step", key="paused.step", icon=":material/step_over:", help=_STEP_HELP, **here
            )
            go_on = actions.button(
                "Continue", key="paused.continue", icon=":material/play_arrow:", type="primary", **here
            )
        problem = _editor(hold) if hold else ""
        if problem:
            components.notice(problem, "bad", "It was not run." if step or go_on else "Not saved yet.")
        elif step or go_on:
            resume(trace.run_id, step=step, only=hold.execution.key if hold else None, keys=session.keys())
            st.rerun()


def _choose(trace: Trace) -> Hold | None:
    waiting = {f"{hold.execution.key}.{hold.point}": hold for hold in trace.holds}
    if len(waiting) > 1:
        chosen = pickers.select(
            "Where it waits",
            {key: breakpoints.title(each) for key, each in waiting.items()},
            key=f"paused.hold.{digest([trace.run_id, *waiting])}",
            label_visibility="collapsed",
        )
        components.html(elements.muted(f"It waits in {len(waiting)} places."))
        return waiting[chosen]
    hold = next(iter(waiting.values()), None)
    if hold is None:
        title, tip = "Paused between calls", "Step holds it before each agent, where you can edit."
    else:
        title, tip = breakpoints.title(hold), "Edits are saved as you make them."
    if access.view_only():
        tip = "" if visitors.may(trace) else "It waits for whoever started it."
    components.html(elements.title(title, tag("small", tip)))
    return hold


def _editor(hold: Hold) -> str:
    """Draw a hold's editor, and return why what is in it cannot run, or nothing."""
    if access.view_only():
        # A plan's steps are in Overview.
        if hold.point != "plan":
            components.html(tag("div.el-exact", breakpoints.content(hold), tabindex=0))
        return ""
    if hold.point == "plan":
        return plan_editor.draw(hold)
    execution, problems = hold.execution, []
    context, fields = st.columns([11, 9])
    with context:
        call = (
            last_call(execution.last and execution.last.author, "step", "answer")
            if hold.point == "after"
            else None
        )
        if asked := call or next_call_spec(hold, fetcher(execution.trace.squad, execution.trace.run_id)):
            components.html(_context_html(asked.segments, sent=call is not None))
        else:
            components.note(f"{execution.agent.name} follows a fixed plan, and makes no call here.")
    with fields:
        if hold.point == "before" and not execution.is_root:
            problems.append(_field(hold, "Instruction", execution.instruction, edit_instruction))
        label = (
            "Output" if hold.point == "after" else "Output, if you would rather write it than ask the model"
        )
        problems.append(_field(hold, label, breakpoints.output_of(hold) or "", edit_output))
    return next(filter(None, problems), "")


def _field(hold: Hold, label: str, stored: str, edit: Callable[[str, str, str], None]) -> str:
    execution = hold.execution
    save = partial(edit, execution.trace.run_id, execution.key)
    # The stored text is in the key, so that an edit made elsewhere shows here rather than being undone.
    key = f"paused.{edit.__name__}.{digest([execution.trace.run_id, execution.key, hold.point, stored])}"

    def changed() -> None:
        if not key_offer.waits(st.session_state[key]):
            with suppress(ElroiError):
                save(st.session_state[key])

    text = st.text_area(
        label, stored, key=key, on_change=actions.callback(changed), height=components.height_for(stored)
    )
    if text.strip() == stored.strip():
        return ""
    if key_offer.waits(text):
        key_offer.under_field(key, changed)
        return key_offer.UNANSWERED
    try:
        save(text)
    except ElroiError as error:
        return str(error)
    return ""


def _context_html(segments: Sequence[Segment], *, sent: bool) -> Markup:
    blocks = (
        elements.fold(
            s.label, s.role, JUDGE, tag("div.el-exact", s.text, tabindex=0), open=s.source != "guidance"
        )
        for s in segments
    )
    title = "The context that it was given" if sent else "The context that it will be given"
    return tag("p.el-meta", title) + tag("div.el-exchange.el-waiting", blocks)
