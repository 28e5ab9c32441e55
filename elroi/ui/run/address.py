"""What is open in the run view lives in the URL, so that a reload or a shared link shows the same."""

from typing import NoReturn

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from elroi.ui import live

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


def clickable(markup: str, *, key: str) -> None:
    """Draw HTML in which `data-action` is `call:KEY`, `attempt:NUMBER` or `run:ID`."""
    follow(live.html(markup, key=key))


def follow(action: str | None) -> None:
    kind, _, value = (action or "").partition(":")
    if kind == "call":
        show(tab="inspector", call=value)
    elif kind == "attempt":
        show(attempt=value)
    elif kind == "run":
        show_run(value)


def tabs(titles: list[str], *, parameter: str) -> tuple[str, DeltaGenerator]:
    """Tabs whose choice is a query parameter. Returns the open one's title, and the place to draw it."""
    key = f"run.tabs.{parameter}"
    by_name = {title.lower(): title for title in titles}
    chosen = st.session_state[key] = by_name.get(st.query_params.get(parameter, "").lower(), titles[0])

    def changed() -> None:
        st.query_params[parameter] = st.session_state[key].lower()

    # What is inside a tab is built anew, and blinks, when the titles change, as they do when a run ends.
    with st.container(key=f"el-tabs-{parameter}", gap=None):
        st.tabs(titles, key=key, on_change=changed)
        return chosen, st.container()
