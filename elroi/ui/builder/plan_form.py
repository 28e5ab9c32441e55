"""The form for a fixed plan: its steps, their order and their conditions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from elroi.errors import InputError
from elroi.squad import plan_edits
from elroi.squad.schema import TESTS, FixedStep, Squad, upstream
from elroi.ui import actions, components, pickers
from elroi.ui.builder.fields import bound, check_html
from elroi.ui.builder.workbench import Workbench

_TOP = "(top)"
"""In the menu of plans. No agent has this id."""


@dataclass(frozen=True)
class _Plan:
    """The plan that is being edited."""

    bench: Workbench
    manager: str | None
    steps: tuple[FixedStep, ...]
    agents: dict[str, str]
    """The names of those who can be given a step, by id."""

    def change(self, edit: Callable[..., str], *arguments: Any) -> None:
        self.bench.absorb()
        self.bench.change(edit, self.manager, *arguments)
        # A long plan has scrolled the page's own message out of view.
        if self.bench.complaint:
            components.toast(InputError(self.bench.complaint))

    def field(self, name: str, value: Any, edit: Callable[..., str], *arguments: Any) -> dict[str, Any]:
        return bound(
            self.bench,
            f"plan.{self.manager}.{name}",
            value,
            lambda text, new: edit(text, self.manager, *arguments, new),
            renames=name.endswith((".id", ".agent")),
        )

    def action(self, label: str, name: str, edit: Callable[..., str], *arguments: Any, **look: Any) -> None:
        # The ids alone, since text that is being typed arrives together with the click.
        state = (self.bench.entry.key, self.manager, [(step.id, len(step.when)) for step in self.steps])
        actions.button(
            label,
            key=f"builder.plan.{name}",
            state=state,
            on_click=self.change,
            args=(edit, *arguments),
            **look,
        )


def plan_form(bench: Workbench, squad: Squad) -> None:
    if not squad.agents:
        components.blank("A plan gives steps to agents. Add one under Agents first.")
        return
    managers = {agent.id: f"The plan of {agent.name}" for agent in squad.agents if agent.is_manager}
    holders = {_TOP: "The squad's own plan"} | managers
    first = _TOP if squad.plan else squad.lead
    whose = pickers.select(
        "Whose plan", holders, default=first, key=bench.key("plan.of"), label_visibility="collapsed"
    )
    manager = None if whose == _TOP else squad.agent(whose)
    # Offering the manager, or anyone above it, would offer a cycle.
    free = (a for a in squad.agents if all(member.id != whose for member in squad.team(a.id)))
    holder = manager or squad
    plan = _Plan(
        bench, manager.id if manager else None, holder.plan, {agent.id: agent.name for agent in free}
    )
    with st.container():
        if not plan.steps:
            who = f"{manager.name} plans each run anew" if manager else "The lead gets each prompt"
            components.blank(f"There is no fixed plan here. {who}. Add a step, or freeze the plan of a run.")
        for index in range(len(plan.steps)):
            with st.container(border=True, gap="xsmall"):
                _step_fields(plan, index)
                _conditions(plan, index)
    used = {step.agent for step in plan.steps}
    unused = (each for each in (*(manager.subagents if manager else ()), *plan.agents) if each not in used)
    if agent := next(unused, None) or next(reversed(plan.agents), None):
        plan.action("Add step", "add", plan_edits.add_step, agent, icon=":material/add:")
    if not plan.steps:
        return
    pickers.optional(
        "The answer comes from",
        [step.id for step in plan.steps],
        placeholder=f"{manager.name}, who writes it from the steps" if manager else "The last step that ran",
        **plan.field("answer_from", holder.answer_from, plan_edits.set_answer_from),
    )


def _step_fields(plan: _Plan, index: int) -> None:
    step = plan.steps[index]

    def field(name: str) -> dict[str, Any]:
        value = list(step.depends_on) if name == "depends_on" else getattr(step, name)
        return plan.field(f"{index}.{name}", value, plan_edits.set_step_field, index, name)

    left, right = st.columns([3, 2], gap="xsmall")
    with left:
        pickers.select(f"Step {index + 1}", {step.agent: step.agent} | plan.agents, **field("agent"))
    right.text_input("Id", **field("id"))
    if others := [other.id for other in plan.steps if other is not step]:
        pickers.several("Waits for", others, placeholder="Nothing", select_all=False, **field("depends_on"))
    st.text_area(
        f"Instruction of step {index + 1}",
        placeholder="Only if its persona does not say enough",
        height="content",
        **field("instruction"),
    )
    for name, binding in plan.bench.bindings.items():
        if binding.refusal and name.startswith(f"plan.{plan.manager}.{index}."):
            components.problem(binding.refusal)


def _conditions(plan: _Plan, index: int) -> None:
    for place, check in enumerate(plan.steps[index].when):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            components.html(check_html(f"Only if {check.label}", "alt_route"))
            name = f"{index}.when.{place}"
            plan.action("Remove", name, plan_edits.remove_condition, index, place, type="tertiary")
    with st.container(horizontal=True, vertical_alignment="center"):
        _add_condition(plan, index)
        if index:
            plan.action(
                "Move up",
                f"{index}.up",
                plan_edits.move_step_up,
                index,
                icon=":material/arrow_upward:",
                type="tertiary",
            )
        plan.action(
            "Remove step",
            f"{index}.remove",
            plan_edits.remove_step,
            index,
            icon=":material/delete:",
            type="tertiary",
        )


def _add_condition(plan: _Plan, index: int) -> None:
    key, step = f"builder.plan.{index}.condition", plan.steps[index]

    def add() -> None:
        typed = (pickers.chosen(f"{key}.{name}") or "" for name in ("kind", "value", "step", "field"))
        plan.change(plan_edits.add_condition, index, *typed)
        if not plan.bench.complaint:
            st.session_state.update({key: False, f"{key}.value": ""})

    with (
        st.popover("Add condition", icon=":material/alt_route:", type="tertiary", key=key, on_change="rerun"),
        st.form(f"{key}.form", border=False),
    ):
        if earlier := upstream(plan.steps, step.id):
            pickers.select("The output of", earlier, key=f"{key}.step")
        else:
            components.note("This step waits for nothing, so the prompt is checked.")
        st.text_input("JSON field", placeholder="All of it", key=f"{key}.field")
        pickers.select("Check", TESTS, default="equals", key=f"{key}.kind")
        st.text_input("Its text, number or tool", key=f"{key}.value")
        state = (plan.bench.entry.key, plan.manager, step.id)
        actions.submit("Add", key=f"{key}.add", state=state, type="primary", on_click=add)
