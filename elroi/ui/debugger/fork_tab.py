"""Fork: change one step, or take the squad as it is now, and run only what that reaches."""

from typing import Any, NoReturn

import streamlit as st

from elroi.analysis import labels
from elroi.analysis.diff import squad_changes
from elroi.analysis.matching import phrase_in, without_lines
from elroi.errors import InputError, NotFoundError
from elroi.render.html import join, tag
from elroi.service.forking import fork
from elroi.squad.variables import fill_variables
from elroi.text import excerpt
from elroi.trace.abilities import why_not
from elroi.trace.outcome import kept_steps, step_name
from elroi.trace.trace import Execution, Trace
from elroi.ui import access, actions, components, key_offer, pickers, session
from elroi.ui.debugger import blame_tab, make_squad, tree
from elroi.ui.debugger.diff_view import text_diff_html
from elroi.ui.run import address

_CHANGES = {
    "output": "Output",
    "instruction": "Instruction",
    "model": "Model",
    "persona": "Persona",
    "squad": "The squad as it is now",
}
_ROOM = 3000


def draw(trace: Trace) -> None:
    components.style("debugger/debugger.css")
    if reason := why_not(trace, "run_again"):
        components.notice(reason, title="It cannot be forked or resumed.")
        make_squad.button(trace, key="fork.make_squad", primary=True)
        return
    if access.view_only():
        tree.draw(trace)
        return
    form, family = st.columns([13, 7])
    with family:
        tree.draw(trace)
    with form:
        if trace.live:
            components.blank("A run can be forked once it has ended or paused.")
            return
        with components.error_boundary():
            _form(trace)


def _form(trace: Trace) -> None:
    steps = {step_name(step): step for step in kept_steps(trace) if not step.unmet}
    with st.container(horizontal=True, vertical_alignment="center"):
        offered = _CHANGES if steps else {"squad": _CHANGES["squad"]}
        change = address.select("What to change", offered, "change", kind="segmented_control")
        if change != "squad":
            titles = {name: f"{name} · {step.agent.name}" for name, step in steps.items()}
            step = steps[address.select("Step to fork at", titles, "step", default=_asked_step(trace))]
    if change != "squad" and (names := labels.step_names_note(trace)):
        components.note(names)
    if change == "squad":
        _with_current_squad(trace)
    elif change == "model":
        key = f"fork.model.{trace.run_id}.{step.key}"
        model = pickers.model_picker("New model", key=key, placeholder=f"Ask {step.model} again")
        if _submitted(step, change):
            _start(trace, step=step_name(step), model=model)
    else:
        _with_text(step, change)


def _asked_step(trace: Trace) -> str | None:
    try:
        return step_name(trace.step(st.query_params.get("step", "")))
    except NotFoundError:
        return None


def _with_text(step: Execution, change: str) -> None:
    trace = step.trace
    old = {"output": step.output or "", "instruction": step.instruction, "persona": step.agent.description}[
        change
    ]
    key = f"fork.{change}.{trace.run_id}.{step.key}"
    st.session_state.setdefault(key, old)
    text = st.text_area(f"New {change}", key=key, height=components.height_for(old), persist_state="session")
    key_offer.under_field(key)
    if trace.simulated and change != "output":
        components.note(labels.NEEDS_A_MODEL)
    if _submitted(step, change, shortcut=(key, old)):
        if text.strip() == old.strip():
            raise InputError(
                f"The {change} is as it was. Edit it first, or choose Model to ask the step again."
            )
        _start(trace, step=step_name(step), **{change: text})


def _submitted(step: Execution, change: str, shortcut: tuple[str, str] | None = None) -> bool:
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = _run_button(step.trace.run_id, step.key, change)
        if shortcut:
            _offer_to_remove(*shortcut)
    components.note(_forecast(step, change))
    return pressed


def _run_button(*target: str) -> bool:
    return actions.button(
        "Run the fork", key="fork.run", state=target, icon=":material/call_split:", type="primary"
    )


def _offer_to_remove(key: str, old: str) -> None:
    phrase = phrase_in(old, blame_tab.phrase())
    if phrase is None or not without_lines(old, phrase.spans(old)):
        return

    def remove() -> None:
        st.session_state[key] = without_lines(st.session_state[key], phrase.spans(st.session_state[key]))

    label = f"Remove the lines with “{components.label(blame_tab.phrase(), 40)}”"
    done = not phrase.spans(st.session_state[key])
    actions.button(
        label, key="fork.remove", state=key, icon=":material/ink_eraser:", on_click=remove, disabled=done
    )


def _forecast(target: Execution, change: str) -> str:
    attempt = target.lineage[1].within
    steps = [step for step in kept_steps(target.trace) if step.lineage[1].within is attempt]
    skipped, steps = [step.id for step in steps if step.unmet], [step for step in steps if not step.unmet]
    changed = [
        step for step in steps if step is target or (change == "persona" and step.agent is target.agent)
    ]
    reached = {manager for step in changed for manager in step.lineage}
    reached |= {step for step in steps if not reached.isdisjoint(step.inputs) or step.status != "done"}
    # Whether a changed manager keeps its own steps depends on its new plan.
    reused = [step.id for step in steps if step not in reached and set(changed).isdisjoint(step.lineage)]
    again = [step.id for step in steps if step in reached and not (step is target and change == "output")]
    kept = f" Reused at no cost: {excerpt(', '.join(reused), 200)}." if reused else ""
    kept += f" Skipped unless its condition now holds: {', '.join(skipped)}." if skipped else ""
    again += [] if target.trace.root.passes_answer_on else ["the answer"]
    return f"Runs again: {', '.join(again) or 'no step'}.{kept} This run stays as it is."


def _with_current_squad(trace: Trace) -> None:
    squad = session.library().load(trace.squad.id)
    changes = squad_changes(trace.squad, fill_variables(squad, trace.spec.variables))
    if not changes:
        components.blank("The squad is as it was when this run began. Edit it in Squads, and come back.")
        return
    diffs = (join(tag("h3", change.label), text_diff_html(change, _ROOM)) for change in changes)
    components.html(tag("section.el-card.el-change", diffs))
    if _run_button(trace.run_id, squad.version):
        _start(trace, squad=squad)
    components.note("Only what these changes reach runs again. This run stays as it is.")
    if trace.simulated:
        components.note(labels.NEEDS_A_MODEL)


def _start(trace: Trace, **changes: Any) -> NoReturn:
    address.show_run(fork(trace.run_id, keys=session.keys(), **changes).id, tab="diff", against=trace.run_id)
