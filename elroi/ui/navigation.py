"""The app's pages, and which address the session is at.

Every request of the browser carries its address and its menus' values. A click or a tick that was sent
just before a script changed them brings the old ones back, and Streamlit takes that for a move. Such a
request is stale: its click counts, but the session stays where the script put it.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import parse_qsl, urlsplit

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from elroi.config import settings

PAGES = ("playground", "squads", "runs", "evals", "compare", "metrics", "settings", "present")
HOME = PAGES[0]

_EMBEDDING = ("embed", "embed_options")
_NOTHING = object()
_REDRAW_SECONDS = 5


@dataclass(frozen=True)
class _Address:
    page: str = HOME
    query: frozenset[tuple[str, str]] = frozenset()


@dataclass
class _Position:
    address: _Address = field(default_factory=_Address)
    left: set[_Address] = field(default_factory=set)
    """The addresses that scripts have left since the user last moved."""
    next_page: str | None = None
    is_stale: bool = False
    is_followed: bool = False

    def note(self, address: _Address) -> None:
        if address != self.address:
            self.left.add(self.address)
            self.address = address


@dataclass
class Choice:
    """The value of a menu or a row of tabs, which a script and the user may both change."""

    value: Any = None
    _replaced: Any = _NOTHING
    _replaced_at: float = 0.0

    def show(self, value: Any) -> None:
        if value != self.value:
            self.value, self._replaced, self._replaced_at = value, self.value, time.monotonic()

    def take(self, sent: Any) -> bool:
        """Take a value from the browser, and return whether the user changed it."""
        # The address changes before the menus are drawn anew, so a click between the two has only them old.
        is_between = time.monotonic() - self._replaced_at < _REDRAW_SECONDS and _has_click()
        if sent == self.value or (sent == self._replaced and (_position().is_stale or is_between)):
            return False
        self.value, self._replaced = sent, _NOTHING
        return True


def script(page: str) -> Path:
    return settings.bundled("pages") / f"{page}.py"


def switch(page: str, params: dict[str, str]) -> NoReturn:
    """End this script, and go on with another page's."""
    _position().next_page = page
    # Streamlit would take a late tick of this page's fragments for a move back, and leave the next page blank.
    if context := get_script_run_ctx():
        context.fragment_storage.clear()
    st.switch_page(script(page), query_params=params)


@contextmanager
def following(page: str | None = None, *, is_callback: bool = False) -> Iterator[None]:
    """Put the address back if the request is stale, and note where the code inside leaves it.

    A callback or a fragment gives no `page`: it belongs to the one that the browser shows.
    """
    context, position = get_script_run_ctx(), _position()
    if not context or not st.context.url or position.is_followed:
        yield
        return
    shown = urlsplit(st.context.url).path.rstrip("/").rpartition("/")[2]
    shown = shown if shown in PAGES else HOME
    asked, kept = _Address(page or shown, _query(context.query_string)), position.address
    # The page's script sends a link within a page as a move in the history, like Back.
    has_moved = context.is_history_navigation or asked.page != shown
    if asked != kept and (has_moved or asked not in position.left):
        position.address, position.left = asked, set()
    elif asked != kept:
        position.is_stale = True
        if asked.page == kept.page:
            st.query_params.from_dict(sorted(kept.query))
        elif page:
            switch(kept.page, dict(sorted(kept.query)))
    # Callbacks come first, and all of one request's must know that it is stale.
    position.is_stale &= is_callback
    position.is_followed, position.next_page = True, None
    try:
        yield
    finally:
        # No use of `st` here, since any may end the script.
        position.is_followed = False
        if asked.page == position.address.page:
            position.note(_Address(position.next_page or asked.page, _query(context.query_string)))


def _has_click() -> bool:
    """Return whether the browser sent this request for a click on a button or on HTML."""
    context = get_script_run_ctx()
    widgets = context.session_state.get_widget_states() if context and st.context.url else ()
    return any(each.trigger_value or each.json_trigger_value.startswith(("[{", "{")) for each in widgets)


def _position() -> _Position:
    position: _Position = st.session_state.setdefault("navigation.position", _Position())
    return position


def _query(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in parse_qsl(text, keep_blank_values=True) if pair[0] not in _EMBEDDING)
