"""What is open on a page lives in the URL, so that a reload, a shared link or a button elsewhere shows it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn
from urllib.parse import parse_qsl, urlencode

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from elroi.render.html import Content, Markup, tag
from elroi.ui import actions, live, pickers
from elroi.ui.navigation import Choice
from elroi.ui.run import document_page

_OF_ONE_RUN = ("tab", "call", "step", "part", "attempt", "against")


def show(**params: str) -> NoReturn:
    """Open another part of this run, as in `show(tab="inspector", call="c3")`. Not for callbacks."""
    st.query_params.update(params)
    st.rerun()


def show_run(run_id: str, **params: str) -> NoReturn:
    """Show another run on this page, such as a fork that has just started. Not for callbacks."""
    kept = {name: value for name, value in st.query_params.items() if name not in _OF_ONE_RUN}
    st.query_params.from_dict(kept | {"run": run_id} | params)
    st.rerun()


def clickable(markup: Markup, *, key: str, feed: str | None = None, preview: str | None = None) -> None:
    """Draw HTML in which `data-action` is a `move`, `call:KEY`, `attempt:NUMBER`, `run:ID` or `page:PLACE`."""
    # The address changes before the script runs, which then need not run twice.
    action = live.html(
        markup,
        key=key,
        feed=feed,
        preview=preview,
        on_action=lambda action: st.query_params.update(changes_of(action)),
    )
    kind, _, value = (action or "").partition(":")
    if kind == "run":
        show_run(value)
    elif kind == "page":
        actions.open_dialog(document_page.DIALOG, value)
        st.rerun()


def move(**params: str) -> str:
    """The `data-action` that opens another part of this run, as `show` does."""
    return f"move:{urlencode(params)}"


def changes_of(action: str) -> dict[str, str]:
    """The query parameters that a `data-action` sets."""
    kind, _, value = action.partition(":")
    if kind == "call":
        return {"tab": "inspector", "call": value}
    if kind == "attempt":
        return {"attempt": value}
    return dict(parse_qsl(value)) if kind == "move" else {}


def tab_row(label: str, buttons: Content, *, pills: bool = False) -> Markup:
    """A row of `tab_button`s, for `clickable`. It costs a click far less than Streamlit's tabs do."""
    return tag(f"div.el-tabs{'.el-pills' * pills}", buttons, role="tablist", aria_label=label)


def tab_button(title: str, is_open: bool, *, has_widgets: bool = False, **params: str) -> Markup:
    """A tab that opens `params`. One that `has_widgets` is not previewed, since only a script can draw them."""
    return tag(
        "button",
        title,
        role="tab",
        aria_selected=is_open,
        tabindex=0 if is_open else -1,
        data_action=move(**params),
        data_no_preview=has_widgets,
    )


def tabs(titles: list[str], *, parameter: str) -> tuple[str, DeltaGenerator]:
    """Draw a page's tabs, and return the open one's title and the place to draw it.

    The choice is a query parameter, which holds the title in lower case.
    """
    key = f"tabs.{parameter}"
    by_name = {title.lower(): title for title in titles}
    chosen = st.session_state[key] = by_name.get(st.query_params.get(parameter, "").lower(), titles[0])
    choice: Choice = st.session_state.setdefault(f"{key}.choice", Choice())
    choice.show(chosen)

    def changed() -> None:
        if choice.take(st.session_state[key]):
            st.query_params[parameter] = str(choice.value).lower()

    # What is inside a tab is built anew, and blinks, when the titles change.
    with st.container(key=f"el-tabs-{parameter}", gap=None):
        st.tabs(titles, key=key, on_change=actions.callback(changed, by="anyone"))
        return chosen, st.container()


def replace(**params: str | None) -> NoReturn:
    """Open another view of this page, keeping no other parameter. Not for callbacks."""
    st.query_params.from_dict({name: value for name, value in params.items() if value is not None})
    st.rerun()


def number(parameter: str, most: int) -> int | None:
    """A query parameter that counts from 1, as an index. None where it is absent or out of range."""
    text = st.query_params.get(parameter, "")
    is_number = text.isascii() and text.isdigit() and len(text) < 9
    return int(text) - 1 if is_number and 1 <= int(text) <= most else None


def select(label: str, titles: Mapping[str, str], parameter: str, **look: Any) -> str:
    """Draw a menu whose choice is a query parameter, and return the choice. `look` is for `pickers.select`."""
    return pickers.select(
        label,
        titles,
        key=f"address.{parameter}",
        value=st.query_params.get(parameter),
        on_change=partial(st.query_params.__setitem__, parameter),
        label_visibility="collapsed",
        **look,
    )
