"""The providers in Settings: a card for each, with its key and its test."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from elroi.config.env_file import clean_key, save_variable
from elroi.config.presets import PRESETS
from elroi.config.schema import BUILT_IN_PROVIDERS
from elroi.models.client import ModelClient
from elroi.models.routing import ProviderInfo
from elroi.render import elements
from elroi.render.html import tag
from elroi.service import background
from elroi.service.doctor import check_provider
from elroi.service.providers import has_saved_key, remove_key, remove_provider
from elroi.service.workers.status import queue_is_on
from elroi.text import units
from elroi.ui import actions, components, session
from elroi.ui.settings import provider_form, report

_TITLES = {"openai": "OpenAI", "anthropic": "Anthropic"} | {preset.name: preset.title for preset in PRESETS}
_SOURCES = {
    "visit": "the key typed in this visit",
    "environment": "the key from the environment or .env",
    "config.yaml": "the key in config.yaml",
}


def providers(model_client: ModelClient) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if queue_is_on():
            words = "Each uses its own keys and aliases, not those below."
            components.notice(words, title="Runs go to workers.")
        elif model_client.simulated:
            words = "Give a provider a key, or add one, to run real models."
            components.notice(words, "warn", "Runs are simulated.")
        actions.button(
            "Add provider", key="settings.add", icon=":material/add:", on_click=provider_form.open_form
        )
    with st.container():
        report.outcome("providers")
        provider_form.form()
    listed = model_client.providers
    for start in range(0, len(listed), 2):
        for column, provider in zip(st.columns(2), listed[start : start + 2], strict=False):
            with column.container(border=True, height="stretch", key=f"settings.card.{provider.name}"):
                _card(model_client, provider)


def _card(model_client: ModelClient, provider: ProviderInfo) -> None:
    title = _TITLES.get(provider.name, provider.name)
    state = elements.badge("No key", "neutral", "key_off")
    if provider.configured:
        state = elements.badge("Configured", "good", "check_circle")
    source = _SOURCES.get(provider.key_source or "", "" if provider.key_variable else "no key is sent")
    components.html(
        tag("div.el-row", tag("h2", title), state),
        elements.note(" · ".join(filter(None, (provider.base_url, source)))),
    )
    if provider.key_variable:
        _key_form(title, provider, provider.key_variable)
    with st.container(horizontal=True):
        test = actions.button(
            "Test",
            key=f"settings.test.{provider.name}",
            icon=":material/network_check:",
            type="tertiary",
            disabled=not provider.configured,
            help="Tries a stream, structured output and a tool round: four small paid calls for each model.",
        )
        _actions(title, provider)
    # Kept until it is shown, so that a change of page loses nothing.
    testing = f"settings.testing.{provider.name}"
    if test and testing not in st.session_state:
        st.session_state[testing] = background.submit(check_provider(model_client, provider.name))
    if future := st.session_state.get(testing):
        with st.spinner("Testing…"):
            tested = future.result()
        report.checks(tested)
        st.session_state.pop(testing, None)
    report.outcome(f"provider.{provider.name}")


def _actions(title: str, provider: ProviderInfo) -> None:
    name = provider.name
    if name not in BUILT_IN_PROVIDERS:
        edit = partial(provider_form.open_form, name)
        actions.button(
            "Edit", key=f"settings.edit.{name}", icon=":material/edit:", type="tertiary", on_click=edit
        )
    if provider.key_source == "visit":
        actions.button(
            "Forget the key",
            key=f"settings.forget.{name}",
            icon=":material/key_off:",
            type="tertiary",
            on_click=session.set_key,
            args=(provider.key_variable, ""),
        )
    if has_saved_key(provider):
        warning = (
            f"The key is deleted from {'.env' if provider.key_variable else 'config.yaml'}, for everyone."
        )
        _confirmed("Remove the key", f"remove_key.{name}", warning, partial(_remove_key, title, provider))
    if name not in BUILT_IN_PROVIDERS:
        warning = "Its entry and the aliases that lead to it are deleted from config.yaml."
        _confirmed("Remove provider", f"remove.{name}", warning, partial(_remove, title, name))


def _confirmed(label: str, key: str, warning: str, action: Callable[[], str]) -> None:
    with st.popover(label, icon=":material/delete:", type="tertiary"):
        components.note(warning)
        actions.button(
            "Remove", key=f"settings.{key}", type="primary", on_click=report.act, args=("providers", action)
        )


def _remove_key(title: str, provider: ProviderInfo) -> str:
    remove_key(provider)
    return f"The key of {title} was removed."


def _remove(title: str, name: str) -> str:
    aliases = remove_provider(name)
    return f"{title} was removed" + (f", and with it {units.listed(aliases)}." if aliases else ".")


def _key_form(title: str, provider: ProviderInfo, variable: str) -> None:
    # Two providers may share a variable.
    field = f"settings.key.{variable}" + ("" if provider.name in BUILT_IN_PROVIDERS else f".{provider.name}")
    place = f"provider.{provider.name}"
    with st.form(f"settings.form.{provider.name}", clear_on_submit=True, border=False):
        label = components.label(f"{title} API key")
        hint = f"Paste a key, or set {variable}"
        st.text_input(label, type="password", key=field, placeholder=hint, autocomplete="off")
        with st.container(horizontal=True):
            actions.submit(
                "Use for this visit",
                key=f"settings.use_key.{provider.name}",
                on_click=report.act,
                args=(place, partial(_take_key, field, variable, save=False)),
                help="Only this tab's runs use it, until the tab is closed or reloaded.",
            )
            actions.submit(
                "Save to .env",
                key=f"settings.save_key.{provider.name}",
                on_click=report.act,
                args=(place, partial(_take_key, field, variable, save=True)),
                help="Everyone who opens this app uses it, and so does the command line.",
            )


def _take_key(field: str, variable: str, *, save: bool) -> str:
    key = clean_key(st.session_state[field])
    words = f"Saved in {save_variable(variable, key)}." if save else "In use for this visit."
    session.set_key(variable, "" if save else key)
    return words
