"""The Playground's choices: the squad, its models and placeholders, and how a run starts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from elroi.squad.library.lookup import Entry
from elroi.squad.schema import Squad
from elroi.trace.spec import EVERY_AGENT
from elroi.ui import access, actions, components, links, pickers
from elroi.ui.run.extensions import extensions
from elroi.ui.run_choices import RunChoices

_MOST_AGENT_PICKERS = 30


@dataclass
class Choices(RunChoices):
    entry: Entry | None = None
    options: dict[str, Any] = field(default_factory=dict)


def toolbar(run_id: str | None, *, on_new: Callable[[], None]) -> Choices:
    with st.container(horizontal=True, vertical_alignment="center", key="el-toolbar"):
        look: dict[str, Any] = {"label_visibility": "collapsed", "width": 300}
        entry = pickers.squad_picker(
            key="playground.squad", on_change=on_new, icon=":material/groups:", **look
        )
        choices = Choices(entry=entry)
        if entry and entry.squad:
            model = pickers.model_picker(
                key=_model_key(entry.squad, EVERY_AGENT),
                placeholder="Model: as the squad says",
                icon=":material/neurology:",
                persist_state="session",
                **look,
            )
            choices.models = {EVERY_AGENT: model} if model else {}
            with st.popover("Options", icon=":material/tune:"):
                if run_id:
                    choices.variables = _placeholders(entry.squad)
                _options(entry.squad, choices)
        st.space("stretch")
        if run_id:
            actions.button(
                "New conversation", key="playground.new", by="anyone", icon=":material/add:", on_click=on_new
            )
        corner = st.container(width="content")
    # Before the first prompt there is room, and reason, to ask for them in plain view.
    if entry and entry.squad and entry.squad.variables and not run_id:
        with st.container(horizontal=True):
            choices.variables = _placeholders(entry.squad)
    if entry and entry.squad:
        with corner:
            params = choices.params() | ({"run": run_id} if run_id else {})
            links.link("present", "Present", icon="slideshow", squad=entry.id, **params)
    return choices


def restore(squad: Squad, chosen: RunChoices) -> None:
    """Set the toolbar to a run's choices. Call it before the toolbar is drawn."""
    chosen = chosen.usable(squad)
    for who in (EVERY_AGENT, *(agent.id for agent in squad.agents[:_MOST_AGENT_PICKERS])):
        st.session_state[_model_key(squad, who)] = chosen.models.get(who)
    for name in squad.variables:
        st.session_state[_value_key(squad, name)] = chosen.variables.get(name, "")


def _model_key(squad: Squad, who: str) -> str:
    return "playground.model" if who == EVERY_AGENT else f"playground.model.{squad.id}.{who}"


def _value_key(squad: Squad, name: str) -> str:
    return f"playground.variable.{squad.id}.{name}"


def _placeholders(squad: Squad) -> dict[str, str]:
    return pickers.placeholder_values(
        squad, lambda name: _value_key(squad, name), persist_state="session", width=280
    )


def _options(squad: Squad, choices: Choices) -> None:
    for draw in (draw for extension in extensions() for draw in extension.start_options):
        choices.options |= draw(squad)
    # A visitor has no other option.
    with st.expander("A model for each agent", type="compact", expanded=access.view_only()):
        for agent in squad.agents[:_MOST_AGENT_PICKERS]:
            model = pickers.model_picker(
                components.label(agent.name, 50),
                key=_model_key(squad, agent.id),
                placeholder=choices.models.get(EVERY_AGENT, "As the squad says"),
                persist_state="session",
            )
            choices.models |= {agent.id: model} if model else {}
