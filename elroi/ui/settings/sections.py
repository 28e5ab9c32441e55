"""The smaller sections of the Settings page: aliases, Wikipedia and the installation."""

from importlib.metadata import version

import streamlit as st

from elroi.config import settings
from elroi.config.env_file import in_environment, remove_variable, save_variable
from elroi.config.loader import config_path, load_config
from elroi.errors import InputError, SettingsError
from elroi.models.client import ModelClient
from elroi.models.interface import is_simulated
from elroi.models.routing import ROLES
from elroi.redaction import redact_error
from elroi.render import elements
from elroi.render.html import Content, tag
from elroi.ui import access, actions, components, session
from elroi.ui.settings import report

_ROLE_USERS = {"fast": "subagents and the judge", "strong": "managers"}
_CONTACT = "ELROI_WIKIPEDIA_CONTACT"


def routing(model_client: ModelClient) -> None:
    rows: dict[str, Content] = {}
    for alias in dict.fromkeys((*ROLES, *load_config().aliases)):
        try:
            model = model_client.resolve(alias)
            target = (tag("code", model), " ", elements.simulated(is_simulated(model)))
        except SettingsError as error:
            target = (elements.badge("Unusable", "bad", "error"), " ", tag("span", redact_error(str(error))))
        rows[alias] = (target, " ", elements.muted(f"for {_ROLE_USERS[alias]}") if alias in ROLES else None)
    _table("Model aliases", rows, "More aliases, prices and timeouts go in config.yaml.")


def wikipedia() -> None:
    fixed = in_environment(_CONTACT)
    with st.form("settings.wikipedia", height="stretch"):
        words = (
            "Wikimedia allows 10 requests a minute without a contact, and 200 with one. It goes only to them."
        )
        components.html(tag("div.el-row", tag("h2", "Wikipedia")), elements.note(words))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(
                "Your email address or web page",
                settings.environment().get(_CONTACT, ""),
                key="settings.contact",
                disabled=fixed,
                help=f"Set by {_CONTACT} in the environment." if fixed else None,
            )
            actions.submit(
                "Save",
                key="settings.save_contact",
                disabled=fixed,
                on_click=report.act,
                args=("contact", _save_contact),
            )
        report.outcome("contact")


def installation() -> None:
    missing = not config_path().exists() and (" ", elements.muted("not created yet"))
    facts: dict[str, Content] = {
        "Squads": tag("code", str(session.library().folder)),
        "Home": tag("code", str(settings.home())),
        "config.yaml": (tag("code", str(config_path())), missing),
        "Access": "With a password" if access.password() else "From this machine only, with no password",
        "Version": version("elroi"),
    }
    _table("This installation", facts)


def _save_contact() -> str:
    contact = " ".join(st.session_state["settings.contact"].split())
    if not contact:
        remove_variable(_CONTACT)
        return "No contact is sent."
    if "." not in contact:
        raise InputError("Write an email address or a web page, such as you@example.com.")
    return f"Saved in {save_variable(_CONTACT, contact)}."


def _table(title: str, rows: dict[str, Content], note: str = "") -> None:
    facts = tag("dl.el-facts", ((tag("dt", name), tag("dd", value)) for name, value in rows.items()))
    components.html(tag("section.el-card", tag("h2", title), facts, elements.note(note)))
