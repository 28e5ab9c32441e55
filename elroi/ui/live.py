"""HTML that changes several times a second without flicker, and that can be clicked."""

from collections.abc import Callable, Mapping

import streamlit as st

from elroi.render.html import Content, join
from elroi.ui import actions, components, visitors
from elroi.ui.visitors import Who

TICK_SECONDS = 0.2
"""How often a fragment that follows a run should look for news."""


def html(
    content: Content,
    *,
    key: str,
    on_action: Callable[[str], None] | None = None,
    feed: str | None = None,
    preview: str | None = None,
    by: Who = "anyone",
) -> str | None:
    """Draw markup, and report a click on it. A plain `str` shows as text.

    Only the nodes that differ are touched, so scrolling, selections, animations and an open `<details>`
    survive an update. Returns the `data-action` of an element that was just clicked; `on_action` gets it
    before the script runs, if `by` allows. A click on a checkbox reports the values of all that are ticked,
    with spaces between them.

    `feed` is the address of a WebSocket with newer contents for the elements that have a `data-panel`. `preview`
    is an address that answers a click with the markup that the script is going to draw, which then shows first.
    """
    # Streamlit reserves double underscores in a component's key.
    key = key.replace("__", "_-")

    answered = f"{key}.answered"

    def clicked() -> None:
        action, st.session_state[answered] = _click(st.session_state[key])
        if on_action and action is not None:
            on_action(action)

    # A component is registered with the runtime, and every AppTest has a runtime of its own.
    mount = st.components.v2.component(
        "elroi_live", js=components.asset("assets/live.js"), isolate_styles=False
    )
    data = {"html": str(join(content)), "feed": feed, "preview": preview}
    data["answered"] = st.session_state.get(answered) if preview else None
    action, _ = _click(mount(key=key, data=data, on_click_change=actions.callback(clicked, by=by)))
    return action if visitors.may(by) else None


def _click(state: Mapping[str, object]) -> tuple[str | None, str | None]:
    """The action of the click that the browser has sent, and that click's id."""
    match state.get("click"):
        case [str(action), str(click_id)]:
            return action, click_id
    return None, None
