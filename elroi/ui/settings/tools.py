"""The tools in Settings: their list, and a call on typed arguments. Tools are defined only in `config.yaml`."""

import json
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from elroi.models.interface import ToolSpec
from elroi.render import elements
from elroi.render.html import Content, tag
from elroi.service import background
from elroi.service.tools import call_tool, catalog, load_tool
from elroi.tools.catalog import Catalog, Tool
from elroi.tools.interface import Offer, ToolResult
from elroi.ui import actions, components, pickers
from elroi.ui.settings import report

_KINDS = {"built-in": "Built in", "python": "Python", "http": "HTTP", "mcp": "MCP"}
_BLANKS = {"integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}
_LOADED, _CALLED = "settings.tools.loaded", "settings.tools.called"


@dataclass
class _Call:
    asked: tuple[str, str, str]
    """The tool, its function and the arguments."""
    result: Future[ToolResult]


def tools() -> None:
    known = catalog()
    with st.container(border=True, key="settings.tools"):
        listing, trying = st.columns(2, gap="large")
        with listing:
            rows = (_row(known, tool) for tool in known.tools.values())
            note = "Python functions, HTTP endpoints and MCP servers are added in config.yaml."
            components.html(
                tag("div.el-row", tag("h2", "Tools")), tag("dl.el-facts", rows), elements.note(note)
            )
        with trying:
            name = pickers.optional(
                "Call a tool",
                list(known.tools),
                key="settings.tools.name",
                placeholder="Choose one",
                on_change=lambda _: _forget(),
            )
            if name:
                _try(known, known.tools[name])


def _row(known: Catalog, tool: Tool) -> Content:
    obstacle = known.obstacle(tool)
    badges = (
        elements.badge(_KINDS[tool.kind]),
        tool.demo and elements.badge("Demo", "warn", "science"),
        tool.approve and elements.badge("Needs approval", "accent", "front_hand"),
        tool.read_only and elements.badge("Read-only", "good"),
        obstacle and elements.badge("Left out of runs", "bad", "error"),
    )
    words = f"It cannot be used: {obstacle}." if obstacle else tool.description
    return tag("dt", tag("code", tool.name)), tag("dd", tag("div.el-row", badges), elements.note(words))


def _try(known: Catalog, tool: Tool) -> None:
    offer = _loaded(tool.name)
    for warning in offer.warnings:
        components.problem(warning)
    specs = {spec.name: spec for spec in offer.specs}
    chosen = next(iter(specs), None)
    if len(specs) > 1:
        chosen = pickers.select("Function", list(specs), key=f"settings.tools.function.{tool.name}")
    if chosen is None:
        actions.button("Load again", key="settings.tools.reload", icon=":material/refresh:", on_click=_forget)
        return
    spec, field = specs[chosen], f"settings.tools.arguments.{tool.name}.{chosen}"
    components.html(elements.note(spec.description), _parameters(spec))
    guarded = tool.approve or any(part.approve for part in known.parts(tool.name))
    with st.form("settings.tools.form", border=False):
        st.text_area("Arguments, as JSON", _template(spec), key=field, height="content")
        with st.container(horizontal=True, vertical_alignment="center"):
            call = partial(report.act, "tools", partial(_call, tool.name, chosen, field))
            actions.submit(
                "Approve and call" if guarded else "Call",
                key="settings.tools.call",
                state=field,
                type="primary",
                on_click=call,
            )
            actions.submit(
                "Load again",
                key="settings.tools.reload",
                icon=":material/refresh:",
                type="tertiary",
                on_click=_forget,
            )
            if not (tool.read_only or tool.demo):
                components.note("This is a real call, with real effects.")
    called: _Call | None = st.session_state.get(_CALLED)
    if called and called.asked[:2] == (tool.name, chosen):
        with st.spinner("Calling…"):
            result = called.result.result()
        state = (
            elements.badge("Error", "bad", "error") if result.is_error else elements.badge("Result", "good")
        )
        components.html(state, tag("div.el-result", result.text))


def _loaded(name: str) -> Offer:
    if st.session_state.get(_LOADED, ("",))[0] != name:
        with st.spinner("Loading…"):
            st.session_state[_LOADED] = (name, background.submit(load_tool(name)).result())
    offer: Offer = st.session_state[_LOADED][1]
    return offer


def _forget() -> None:
    st.session_state.pop(_LOADED, None)
    st.session_state.pop(_CALLED, None)


def _call(name: str, function: str, field: str) -> str:
    asked = (name, function, st.session_state[field])
    st.session_state[_CALLED] = _Call(asked, background.submit(call_tool(*asked)))
    return ""


def _properties(spec: ToolSpec) -> dict[str, dict[str, Any]]:
    listed = spec.parameters.get("properties", {})
    return {name: schema if isinstance(schema, dict) else {} for name, schema in listed.items()}


def _parameters(spec: ToolSpec) -> Content:
    rows = []
    for name, schema in _properties(spec).items():
        kind = " | ".join(map(str, schema.get("enum", ()))) or str(schema.get("type", ""))
        optional = "" if name in spec.parameters.get("required", ()) else "optional"
        facts = elements.muted(", ".join(filter(None, (kind, optional))))
        rows.append((tag("dt", tag("code", name)), tag("dd", facts, " ", str(schema.get("description", "")))))
    return tag("dl.el-facts", rows) if rows else None


def _template(spec: ToolSpec) -> str:
    blanks = {
        name: next(iter(schema.get("enum", ())), _BLANKS.get(str(schema.get("type")), ""))
        for name, schema in _properties(spec).items()
        if name in spec.parameters.get("required", ())
    }
    return json.dumps(blanks, ensure_ascii=False)
