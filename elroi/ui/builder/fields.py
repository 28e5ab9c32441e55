"""Widgets that show a value of the draft, and change the draft when they change."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from elroi.squad.schema import Agent, Squad
from elroi.ui import pickers
from elroi.ui.builder.workbench import Binding, Workbench

Change = Callable[[str, Any], str]


def bound(
    bench: Workbench, name: str, value: Any, change: Change, *, renames: bool = False
) -> dict[str, Any]:
    """The `key` and `on_change` of a widget. It is set only when the draft differs, so typing is left alone."""
    key = bench.key(name)
    known = bench.bindings.get(key)
    if known is None or known.shown != value or key not in st.session_state:
        st.session_state[key] = value
    bench.bindings[key] = Binding(value, change, renames)
    return {"key": key, "on_change": bench.absorb}


def model_field(label: str, current: str | None, default: str, **options: Any) -> None:
    choices = list(dict.fromkeys([*pickers.model_choices(), *filter(None, [current])]))
    st.selectbox(label, choices, index=None, placeholder=default, accept_new_options=True, **options)


def chosen_agent(bench: Workbench, squad: Squad) -> Agent:
    """The agent that the chart, the form and the preview are on. It keeps its place through a rename."""
    return squad.agents[min(bench.agent_index, len(squad.agents) - 1)]


def agent_picker(bench: Workbench, squad: Squad, name: str, **options: Any) -> Agent:
    key, names = bench.key(name), [agent.name for agent in squad.agents]
    st.session_state[key] = chosen_agent(bench, squad).name

    def choose() -> None:
        bench.agent_index = names.index(st.session_state[key])

    st.selectbox("Agent", names, key=key, on_change=choose, **options)
    return chosen_agent(bench, squad)
