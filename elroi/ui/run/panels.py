"""The parts of the run view that change as a run goes on.

Each is HTML that depends on the trace and the URL's parameters alone. A page draws it once; while the run is
live, `feed` sends the browser each change, and Streamlit runs no script.
"""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlencode

import streamlit as st

from elroi.analysis import labels
from elroi.errors import NotFoundError
from elroi.render.html import Markup, tag
from elroi.trace.trace import Call, Trace
from elroi.ui.run import address

Params = Mapping[str, str]

FEED_PATH = "feed/run"
PREVIEW_PATH = "feed/preview"


def place(name: str, markup: Markup) -> Markup:
    """A panel in its place, where the feed finds it by its name."""
    return tag("div", markup, data_panel=name)


def draw(trace: Trace, markup: Markup, *, key: str, previewed: bool = False) -> None:
    """Draw HTML that holds panels. Once the run has ended, a click in `previewed` HTML shows before the script runs."""
    params = st.query_params.to_dict() | {"run": trace.run_id}
    feed = f"{FEED_PATH}?{urlencode(params | {'shape': shape(trace, params)})}" if trace.live else None
    preview = f"{PREVIEW_PATH}/{trace.run_id}" if previewed and not trace.live else None
    address.clickable(markup, key=key, feed=feed, preview=preview)


def shape(trace: Trace, params: Params) -> str:
    """A key that changes when more than panels must change, so that the page's script has to run again."""
    call = chosen_call(trace, params) if params.get("tab", "").lower() == "inspector" else None
    heading = trace.status + " scripted" * trace.scripted
    return f"{heading} {call.key} {call.status} {call.request is not None}" if call else heading


def chosen_call(trace: Trace, params: Params) -> Call | None:
    """The call that `?call=` or `?step=` names, or else the first."""
    call = trace.calls.get(params.get("call", ""))
    if call is None and (step := params.get("step")):
        with suppress(NotFoundError):
            call = labels.main_call(trace.step(step))
    return call or next(iter(trace.calls.values()), None)
