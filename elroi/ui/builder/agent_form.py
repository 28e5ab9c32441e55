"""The form for a squad's agents: add, remove, rename, rewire, and set personas and models."""

from typing import Any

import streamlit as st

from elroi.squad import form_edits, plan_edits
from elroi.squad.reference import key_help
from elroi.squad.schema import Agent, Squad
from elroi.tools.toolbox import known_tools
from elroi.ui import actions, components, pickers
from elroi.ui.builder.fields import agent_picker, bound, chosen_agent, model_field
from elroi.ui.builder.knowledge_field import knowledge_field
from elroi.ui.builder.schema_field import schema_field
from elroi.ui.builder.workbench import Workbench

_PLAN = "(plan)"
_CONTEXTS = {"dependencies": "The outputs that they depend on", "all": "Every earlier output"}


def agent_form(bench: Workbench, squad: Squad) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if squad.agents:
            agent_picker(bench, squad, "form.agent", label_visibility="collapsed")
        _add_agent(bench, squad)
        if len(squad.agents) > 1:
            agent_id = chosen_agent(bench, squad).id
            target = (bench.entry.key, agent_id)
            if actions.button("Remove", icon=":material/person_remove:", key="builder.remove", state=target):
                bench.change(form_edits.remove_agent, agent_id)
                st.rerun()
    if squad.agents:
        _fields(bench, squad, chosen_agent(bench, squad))


def _add_agent(bench: Workbench, squad: Squad) -> None:
    names = {agent.id: agent.name for agent in squad.agents}
    names = ({_PLAN: "Nobody: it is the plan's last step"} if squad.plan else {}) | names

    def add() -> None:
        state = st.session_state
        bench.absorb()
        name, manager = state["builder.new_agent"], pickers.chosen(bench.key("new_manager"))
        if manager == _PLAN:
            bench.change(plan_edits.add_agent_as_step, name)
        else:
            bench.change(form_edits.add_agent, name, manager)
        if not bench.complaint:
            bench.agent_index = len(squad.agents)
            state["builder.adding_agent"] = False

    with (
        st.popover("Add agent", icon=":material/person_add:", key="builder.adding_agent", on_change="rerun"),
        st.form("builder.add_agent", clear_on_submit=True, border=False),
    ):
        st.text_input("New agent's name", key="builder.new_agent")
        pickers.select(
            "Managed by", names, default=_PLAN if squad.plan else squad.lead, key=bench.key("new_manager")
        )
        actions.submit("Add", key="builder.add", state=bench.entry.key, type="primary", on_click=add)


def _fields(bench: Workbench, squad: Squad, agent: Agent) -> None:
    place, helps = squad.agents.index(agent), key_help()["agents"]

    def field(name: str) -> dict[str, Any]:
        def change(text: str, value: Any) -> str:
            if name in ("name", "id"):
                return form_edits.rename_agent(text, agent.id, name, value)
            if name == "subagents":
                return form_edits.set_subagents(text, agent.id, value)
            return form_edits.set_agent_field(text, agent.id, name, None if value is True else value)

        value = getattr(agent, name)
        value = list(value) if isinstance(value, tuple) else value
        return bound(bench, f"agent.{place}.{name}", value, change, renames=name in ("name", "id")) | {
            "help": helps[name]
        }

    left, middle, right = st.columns([3, 2, 3])
    left.text_input("Name", **field("name"))
    middle.text_input("Id", **field("id"))
    with right:
        model_field("Model", agent.model, squad.model_of(agent), **field("model"))
    st.text_input("Short description", **field("short_description"))
    st.text_area("Persona", height=190, **field("description"))

    # Offering an agent's own managers would offer a cycle.
    others = (
        {
            other.id: other.name
            for other in squad.agents
            if other.id in agent.subagents or all(member.id != agent.id for member in squad.team(other.id))
        }
        if len(squad.agents) > 1
        else {}
    )
    left, right = st.columns([5, 3])
    with left:
        pickers.several("Subagents", others, placeholder="None", **field("subagents"))
    tools = list(dict.fromkeys([*known_tools(), *agent.tools]))
    with right:
        pickers.several("Tools", tools, placeholder="None", accept_new_options=True, **field("tools"))
    if agent.is_manager:
        with left:
            pickers.select("Its steps see", _CONTEXTS, **field("context"))
        with right:
            model_field(
                "Planning model", agent.planning_model, squad.model_of(agent), **field("planning_model")
            )
    st.checkbox("Gets the files that come with a prompt", **field("files"))
    knowledge_field(bench, squad, agent)
    schema_field(bench, agent, place)
    if agent.options:
        listed = ", ".join(f"{name}: {value}" for name, value in agent.options.items())
        st.caption(f"Options, set in the YAML: {components.label(listed)}")
