"""The form that adds a provider, or changes one."""

from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import streamlit as st

from elroi.config.apis import APIS
from elroi.config.presets import PRESETS, Preset
from elroi.errors import InputError
from elroi.render.html import tag
from elroi.service.providers import ProviderDraft, draft_of, drops_key, fetch_models, save_provider
from elroi.text import units
from elroi.ui import actions, components, pickers, session
from elroi.ui.settings import report

_FORM = "settings.provider_form"
_APIS = {name: api.title for name, api in APIS.items()}
_PRESETS = {preset.title: preset for preset in PRESETS}


@dataclass
class _Form:
    """An open form. Each has widgets of its own, so that a key typed for one address never reaches another."""

    start: ProviderDraft
    preset: Preset
    models: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex[:8])

    def key(self, name: str) -> str:
        return f"settings.draft.{self.id}.{name}"

    def draft(self) -> ProviderDraft:
        names = ("name", "base_url", "key", "api", "fast", "strong", "is_default")
        typed = {name: st.session_state.get(self.key(name), getattr(self.start, name)) for name in names}
        typed |= {role: typed[role] or "" for role in ("fast", "strong")}
        return ProviderDraft(**typed, is_new=self.start.is_new)


def open_form(name: str | None = None) -> None:
    """Open the form on a saved provider, or on a new one."""
    if name:
        report.act("providers", partial(_edit, name))
    else:
        _start_over(PRESETS[0])


def form() -> None:
    if (opened := st.session_state.get(_FORM)) is None:
        return
    with st.container(border=True, key="settings.provider_card"):
        title = "Add a provider" if opened.start.is_new else f"Edit {opened.start.name}"
        components.html(tag("div.el-row", tag("h2", title)))
        if opened.start.is_new:
            pickers.select(
                "Provider",
                list(_PRESETS),
                kind="pills",
                default=opened.preset.title,
                key=opened.key("preset"),
                label_visibility="collapsed",
                on_change=lambda title: _start_over(_PRESETS[title]),
                by="owner",
            )
        _connection(opened)
        _models(opened)
        report.outcome("form")
        with st.container(horizontal=True):
            save = partial(report.act, "form", partial(_save, opened))
            actions.button("Save to config.yaml", key=opened.key("save"), type="primary", on_click=save)
            actions.button("Cancel", key=opened.key("cancel"), on_click=_close)


def _connection(opened: _Form) -> None:
    start, preset = opened.start, opened.preset
    name, address, api, key = st.columns([2, 5, 2.5, 3])
    help_text = "Squads name its models as NAME/MODEL."
    name.text_input("Name", start.name, key=opened.key("name"), disabled=not start.is_new, help=help_text)
    address.text_input("Address", start.base_url, key=opened.key("base_url"), placeholder=preset.example)
    with api:
        pickers.select("API", _APIS, default=start.api, key=opened.key("api"))
    hint = "Unchanged" if not start.is_new else "Paste the key" if preset.needs_key else "If it needs one"
    key.text_input("API key", type="password", key=opened.key("key"), placeholder=hint, autocomplete="off")
    with components.error_boundary():
        if drops_key(opened.draft()):
            components.notice("A new address does not get the saved key or headers. Type its key.", "warn")


def _models(opened: _Form) -> None:
    start = opened.start
    fetch, *columns = st.columns([2, 5.25, 5.25], vertical_alignment="bottom")
    with fetch:
        is_asked = actions.button("Fetch models", key=opened.key("fetch"), width="stretch")
    if is_asked:
        with st.spinner("Asking for the list…"):
            report.act("form", partial(_fetch, opened))
    roles = {"fast": "Fast, for subagents and the judge", "strong": "Strong, for managers"}
    for column, (role, label) in zip(columns, roles.items(), strict=True):
        chosen = getattr(opened.draft(), role)
        options = opened.models + ([chosen] if chosen and chosen not in opened.models else [])
        hint = "Choose, or type a name" if opened.models else "Fetch the list, or type a name"
        with column:
            pickers.optional(
                label,
                options,
                key=opened.key(role),
                value=chosen or None,
                accept_new_options=True,
                placeholder=hint,
            )
    if opened.preset.hint:
        components.note(opened.preset.hint)
    label = "Use these two wherever a squad says fast or strong"
    st.checkbox(label, start.is_default, key=opened.key("is_default"))


def _start_over(preset: Preset) -> None:
    st.session_state[_FORM] = _Form(ProviderDraft(preset.name, preset.base_url, is_default=True), preset)


def _edit(name: str) -> str:
    st.session_state[_FORM] = _Form(draft_of(name), PRESETS[-1])
    return ""


def _close() -> None:
    st.session_state.pop(_FORM, None)


def _with_key(opened: _Form) -> ProviderDraft:
    draft = opened.draft()
    if opened.preset.needs_key and not draft.key.strip():
        raise InputError(f"{opened.preset.title} needs a key. Paste it under API key.")
    return draft


def _fetch(opened: _Form) -> str:
    opened.models = fetch_models(_with_key(opened), session.keys())
    if not opened.models:
        raise InputError("The server lists no model that can chat. Download or load one, and fetch again.")
    return f"Found {units.plural(len(opened.models), 'model')}."


def _save(opened: _Form) -> str:
    name = save_provider(_with_key(opened))
    _close()
    report.act(f"provider.{name}", lambda: "Saved in config.yaml. Test it to see that it works.")
    return ""
