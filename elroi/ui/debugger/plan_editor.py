"""Edits the plan on which a run is paused. Every valid state is stored at once, so none can be lost."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4

import streamlit as st

from elroi.engine.call_spec import subagents_of
from elroi.errors import ElroiError
from elroi.render.html import tag
from elroi.service.breakpoints import plan_of
from elroi.service.resuming import edit_plan
from elroi.service.runs import load
from elroi.trace.plan import PlanStep, check_plan
from elroi.trace.trace import Hold
from elroi.ui import actions, components, key_offer, pickers

_ROWS_IN_VIEW = 6


@dataclass
class _Draft:
    hold: Hold
    stored: tuple[PlanStep, ...]
    steps: list[PlanStep]
    problem: str = ""
    edition: str = field(default_factory=lambda: uuid4().hex)
    """In every widget's key, so that the rows are made anew when steps come and go."""

    @property
    def widths(self) -> tuple[float, ...]:
        """The columns' widths. A fixed plan's steps have names, where a planner's have numbers."""
        longest = max(len(step.id) for step in self.steps)
        return min(0.25 + 0.125 * longest, 3), 3, 7.5, 2.6, 0.6

    def key(self, step: PlanStep, name: str) -> str:
        return f"plan.{name}.{step.id}.{self.edition}"

    def read(self) -> None:
        for index, step in enumerate(self.steps):
            given = {
                name: pickers.chosen(self.key(step, name)) for name in ("agent", "instruction", "depends_on")
            }
            self.steps[index] = PlanStep(
                **step.model_dump() | {k: v for k, v in given.items() if v is not None}
            )

    def changed(self) -> None:
        self.read()
        self._store()

    def add(self) -> None:
        self.read()
        taken = {step.id.casefold() for step in self.steps}
        free = next(f"s{number}" for number in count(len(taken) + 1) if f"s{number}" not in taken)
        last = tuple(step.id for step in self.steps[-1:])
        agent = self.hold.execution.agent.subagents[0]
        self._replace([*self.steps, PlanStep(id=free, agent=agent, instruction="", depends_on=last)])

    def remove(self, step_id: str) -> None:
        """Remove a step, and the conditions on it. Whatever needed it now needs what it needed."""
        self.read()
        inherited = [needed for step in self.steps if step.id == step_id for needed in step.depends_on]
        kept = []
        for step in (step for step in self.steps if step.id != step_id):
            needs = [*step.depends_on, *inherited] if step_id in step.depends_on else step.depends_on
            wired = tuple(dict.fromkeys(needed for needed in needs if needed not in (step_id, step.id)))
            when = tuple(check for check in step.when if (check.step or "").partition(".")[0] != step_id)
            kept.append(step.model_copy(update={"depends_on": wired, "when": when}))
        self._replace(kept)

    def _replace(self, steps: list[PlanStep]) -> None:
        self.steps, self.edition = steps, uuid4().hex
        self._store()

    def waits(self, step: PlanStep) -> bool:
        """Return whether a step's instruction has been edited, and seems to hold a key."""
        is_new = all(step.instruction != each.instruction for each in self.stored)
        return is_new and key_offer.waits(step.instruction)

    def _store(self) -> None:
        if any(map(self.waits, self.steps)):
            self.problem = key_offer.UNANSWERED
            return
        manager = self.hold.execution
        try:
            self._catch_up()
            plan = check_plan(self.steps, subagents_of(manager))
            edit_plan(manager.trace.run_id, manager.key, plan)
            self.stored, self.problem = plan, ""
        except ElroiError as error:
            self.problem = str(error)

    def _catch_up(self) -> None:
        """Keeps what another tab, or the command line, has changed since this one was drawn."""
        execution = self.hold.execution
        attempt = load(execution.trace.run_id).executions[execution.key].attempts[self.hold.attempt - 1]
        if attempt.plan is not None and attempt.plan != self.stored:
            self.steps = _merged(self.stored, self.steps, attempt.plan)
            self.stored, self.edition = attempt.plan, uuid4().hex


def _merged(base: Sequence[PlanStep], mine: Sequence[PlanStep], theirs: Sequence[PlanStep]) -> list[PlanStep]:
    """`theirs`, with the changes that `mine` has made to `base`."""
    before, merged = {step.id: step for step in base}, {step.id: step for step in theirs}
    for step in mine:
        if old := before.pop(step.id, None):
            changes = {name: value for name, value in step if value != getattr(old, name)}
            if step.id in merged or changes:
                merged[step.id] = merged.get(step.id, step).model_copy(update=changes)
        else:
            merged.setdefault(step.id, step)
    return [step for step in merged.values() if step.id not in before]


def draw(hold: Hold) -> str:
    """Draw the editor, and return why the plan in it cannot run, or nothing."""
    draft = _draft(hold)
    if draft.steps:
        with st.container(
            height=460 if len(draft.steps) > _ROWS_IN_VIEW else "content", border=False, gap="xsmall"
        ):
            for column, name in zip(
                st.columns(draft.widths), ("Step", "Agent", "Instruction", "Waits for"), strict=False
            ):
                column.caption(name)
            for step in draft.steps:
                _row(draft, step)
    else:
        components.blank(f"The plan has no steps, so {hold.execution.agent.name} will answer alone.")
    actions.button(
        "Add a step", key="plan.add", state=draft.edition, icon=":material/add:", on_click=draft.add
    )
    return draft.problem


def _draft(hold: Hold) -> _Draft:
    """The visit's draft, unless the plan has been edited elsewhere since."""
    execution, plan = hold.execution, plan_of(hold)
    key = f"plan.draft.{execution.trace.run_id}.{execution.key}.{hold.attempt}"
    draft: _Draft | None = st.session_state.get(key)
    if draft is None or draft.stored != plan:
        draft = st.session_state[key] = _Draft(hold, plan, list(plan))
    return draft


def _row(draft: _Draft, step: PlanStep) -> None:
    names = {agent.id: agent.name for agent in subagents_of(draft.hold.execution)}
    name = components.label(step.id)
    for field_name, value in (step.model_dump() | {"depends_on": list(step.depends_on)}).items():
        st.session_state.setdefault(draft.key(step, field_name), value)
    editing: dict[str, Any] = {
        "on_change": lambda _: draft.changed(),
        "by": "owner",
        "label_visibility": "collapsed",
    }
    title, agent, instruction, needs, remove = st.columns(draft.widths, vertical_alignment="center")
    with title:
        components.html(tag("b", step.id, style="overflow-wrap:anywhere"))
    with agent:
        pickers.select(f"Agent of {name}", names, key=draft.key(step, "agent"), **editing)
    instruction.text_area(
        f"Instruction of {name}",
        key=draft.key(step, "instruction"),
        on_change=actions.callback(draft.changed),
        height="content",
        placeholder="What this agent should do",
        label_visibility="collapsed",
    )
    with needs:
        others = [other.id for other in draft.steps if other.id != step.id]
        key = draft.key(step, "depends_on")
        pickers.several(f"Steps that {name} waits for", others, key=key, placeholder="Nothing", **editing)
    with remove:
        actions.button(
            f"Remove {name}",
            key=draft.key(step, "remove"),
            icon=":material/delete:",
            type="tertiary",
            on_click=draft.remove,
            args=(step.id,),
        )
    if draft.waits(step):
        key_offer.under_field(draft.key(step, "instruction"), draft.changed)
    if step.when:
        with st.columns(draft.widths)[2]:
            components.note(f"{step.id} runs only when {' and '.join(check.label for check in step.when)}")
