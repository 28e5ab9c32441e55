"""The form for what belongs to the whole squad: its name, lead, quality gate and limits."""

from typing import Any

import streamlit as st

from elroi.squad import form_edits
from elroi.squad.reference import key_help
from elroi.squad.schema import TESTS, QualityGate, Squad
from elroi.squad.validation.validate import Inspection
from elroi.ui import actions, components, pickers
from elroi.ui.builder.agent_form import agent_form
from elroi.ui.builder.fields import bound, check_html, model_field
from elroi.ui.builder.knowledge_field import knowledge_field
from elroi.ui.builder.plan_form import plan_form
from elroi.ui.builder.workbench import Workbench

_STEPS = {"skip": "Not judged", "score": "Scored", "enforce": "Scored and retried"}


def form(bench: Workbench, found: Inspection) -> None:
    squad = found.outline
    if squad is None:
        components.empty_state(
            "The YAML cannot be read", "Fix the marked line in the YAML tab first.", "code_off"
        )
        return
    sections = {"Agents": agent_form, "Plan": plan_form, "Quality gate": _gate_form, "Squad": _squad_form}
    section = pickers.switch("Part", list(sections), key="builder.section")
    with st.container(key="builder-form"):
        sections[section](bench, squad)
        script = components.asset("builder/assets/leaving.js")
        st.components.v2.component("elroi_leaving", js=script)(key="builder.leaving")
    for problem in [problem for problem in found.problems if problem.severity == "error"][:5]:
        components.problem(problem.message)


def _field(bench: Workbench, value: Any, *where: str) -> dict[str, Any]:
    binding = bound(bench, ".".join(where), value, lambda text, new: form_edits.set_field(text, where, new))
    return binding | {"help": key_help()[".".join(where[:-1])][where[-1]]}


def _squad_form(bench: Workbench, squad: Squad) -> None:
    names = {agent.id: agent.name for agent in squad.agents}
    st.text_input("Squad name", **_field(bench, squad.name, "name"))
    left, right = st.columns(2)
    with left:
        lead = squad.lead if squad.lead in names and not squad.plan else None
        hint = "None: it follows its plan" if squad.plan else None
        pickers.optional(
            "Lead", names, placeholder=hint, disabled=bool(squad.plan), **_field(bench, lead, "lead")
        )
    with right:
        model_field("Default model", squad.model, "By role", **_field(bench, squad.model, "model"))
    st.text_input("Description", **_field(bench, squad.description, "description"))
    knowledge_field(bench, squad)

    if not any("\n" in example.strip() for example in squad.examples):
        examples = "\n".join(example.strip() for example in squad.examples)
        st.text_area("Example prompts, one a line", **bound(bench, "examples", examples, _set_examples))
    limits = squad.limits
    left, middle, right = st.columns(3)
    left.number_input("Most calls", 1, **_field(bench, limits.max_calls, "limits", "max_calls"))
    tokens = _field(bench, limits.max_tokens, "limits", "max_tokens")
    middle.number_input("Most tokens", 1, value=None, step=1000, placeholder="No limit", **tokens)
    cost = _field(bench, limits.max_cost_usd, "limits", "max_cost_usd")
    right.number_input(
        "Most cost, USD", 0.0, value=None, step=0.1, format="%g", placeholder="No limit", **cost
    )
    for name, value in squad.variables.items():
        _variable_field(bench, name, value or "")


def _set_examples(text: str, typed: str) -> str:
    return form_edits.set_field(text, ("examples",), [line for line in typed.split("\n") if line.strip()])


def _variable_field(bench: Workbench, name: str, value: str) -> None:
    binding = bound(
        bench, f"variable.{name}", value, lambda text, new: form_edits.set_variable(text, name, new)
    )
    st.text_input(f"Default for {{{components.label(name)}}}", placeholder="Asked for at each run", **binding)


def _gate_form(bench: Workbench, squad: Squad) -> None:
    gate = squad.quality_gate
    st.toggle("Judge every answer", **bound(bench, "gate", gate is not None, form_edits.set_gate))
    if gate is None:
        return

    def field(name: str) -> dict[str, Any]:
        value = getattr(gate, name)
        return _field(bench, float(value) if name == "min_axioma_score" else value, "quality_gate", name)

    left, right = st.columns(2)
    left.number_input("Minimum score", 0.0, 100.0, step=5.0, format="%g", **field("min_axioma_score"))
    right.number_input("Attempts", 1, 3, **field("max_attempts"))
    left, right = st.columns(2)
    with left:
        model_field("Judge", gate.judge, "fast", **field("judge"))
    with right:
        pickers.select("Steps", _STEPS, **field("steps"))
    st.text_area("Criteria", height=130, **field("criteria"))
    _checks(bench, gate)


def _checks(bench: Workbench, gate: QualityGate) -> None:
    for index, check in enumerate(gate.checks):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            components.html(check_html(check.label, "rule"))
            if actions.button("Remove", type="tertiary", key=f"builder.check.{index}", state=gate.checks):
                bench.change(form_edits.remove_check, index)
                st.rerun()

    def add() -> None:
        keys = [f"builder.check_{name}" for name in ("kind", "value", "step", "field")]
        bench.absorb()
        bench.change(form_edits.add_check, *(st.session_state[key] or "" for key in keys))
        # A check that was refused stays in the form, to be corrected.
        if not bench.complaint:
            st.session_state.update({"builder.check_value": "", "builder.check_field": ""})

    helps, agents = key_help()["quality_gate.checks"], bench.outline.agents if bench.outline else ()
    with st.form("builder.add_check", border=False):
        left, right = st.columns([2, 3])
        with left:
            pickers.select("New check", TESTS, key="builder.check_kind")
        right.text_input("Its text, number or tool", key="builder.check_value")
        left, middle, right = st.columns([4, 3.5, 2.5], vertical_alignment="bottom")
        with left:
            pickers.optional(
                "Of",
                [agent.id for agent in agents],
                placeholder="The answer",
                accept_new_options=True,
                help=helps["step"],
                key="builder.check_step",
            )
        middle.text_input(
            "JSON field", placeholder="All of it", help=helps["field"], key="builder.check_field"
        )
        with right:
            actions.submit(
                "Add check", key="builder.check_add", state=bench.entry.key, on_click=add, width="stretch"
            )
