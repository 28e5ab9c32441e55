"""Widgets that show a value of the draft, and change the draft when they change."""

import secrets
from collections.abc import Callable
from typing import Any

import streamlit as st

from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.squad.schema import Agent, Squad
from elroi.text import excerpt
from elroi.ui import actions, pickers
from elroi.ui.builder.workbench import Binding, Workbench

Change = Callable[[str, Any], str]


def bound(
    bench: Workbench, name: str, value: Any, change: Change, *, renames: bool = False
) -> dict[str, Any]:
    """Return the `key` and `on_change` of a widget. It is set only when the draft differs, so typing is left alone."""
    known = bench.bindings.get(name)
    absorb = actions.callback(lambda *_: bench.absorb())
    if known and known.refusal and known.stored == value and known.key in st.session_state:
        known.change = change
        return {"key": known.key, "on_change": absorb}
    key = known.key if known else bench.key(name)
    if known and known.shown != value and not known.edited:
        # The browser may yet send the old value, which must not pass for an edit: it goes to the old key.
        key = f"{bench.key(name)}~{secrets.token_hex(4)}"
    if known is None or known.shown != value or key not in st.session_state:
        st.session_state[key] = value
    bench.bindings[name] = Binding(key, value, value, change, renames)
    # A text field that starts empty, and is filled a moment later, would send that as an edit in between.
    return {"key": key, "on_change": absorb} | ({"value": value} if isinstance(value, str) else {})


def model_field(label: str, current: str | None, default: str, **options: Any) -> None:
    choices = list(dict.fromkeys([*pickers.model_choices(), *filter(None, [current])]))
    pickers.optional(label, choices, placeholder=default, accept_new_options=True, **options)


def check_html(label: str, symbol: str) -> Markup:
    """A check or a condition, in as many lines as it takes."""
    return tag("div.sq-check", elements.icon(symbol), tag("span", excerpt(label, 300)))


def chosen_agent(bench: Workbench, squad: Squad) -> Agent:
    """The agent that the chart, the form and the preview are on. It keeps its place through a rename."""
    return squad.agents[min(bench.agent_index, len(squad.agents) - 1)]


def agent_picker(bench: Workbench, squad: Squad, name: str, **options: Any) -> Agent:
    names = {agent.id: agent.name for agent in squad.agents}

    def choose(agent_id: str) -> None:
        bench.agent_index = list(names).index(agent_id)

    agent = chosen_agent(bench, squad)
    pickers.select("Agent", names, key=bench.key(name), value=agent.id, on_change=choose, **options)
    return agent
