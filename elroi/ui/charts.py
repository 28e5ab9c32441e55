"""Draws Plotly figures, all with one look, each as it comes into view.

Streamlit's own Plotly chart loads 4.7 MB of script, maps and 3D included, and draws every figure at once. This
loads Plotly's basic bundle, a quarter of that, which has scatter, bar and pie traces.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from elroi.render.palette import SERIES
from elroi.text import excerpt, printable
from elroi.ui import components

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

LIBRARY_PATH = "assets/plotly.min.js"

_LIBRARY = Path(__file__).parent / "assets" / "plotly.min.js"
_STYLE = """
.st-key-el-charts-drawn { display: none; }
.el-chart { overflow: hidden; }
.el-chart:not(.js-plotly-plot) { padding: 0.2rem 6px; font-weight: 700; }
.el-chart.el-opens .nsewdrag { cursor: pointer; }
"""


def text(words: str, length: int = 60) -> str:
    """Return users' or models' words for a label or a hover. Plotly would read tags, fields and maths."""
    signs = {ord(sign): f"&#{ord(sign)};" for sign in "&<>%$"}
    return excerpt(printable(words), length).translate(signs)


def show(figure: "Figure", *, key: str, height: int = 300) -> str | None:
    """Draw a figure, and return the `customdata` of a point that was just clicked."""
    spec, title = figure.to_dict(), figure.layout.title.text or ""
    spec["layout"].pop("template", None)
    spec["layout"]["margin"] = {"l": 8, "r": 8, "t": 56 if title else 28, "b": 8}
    data = {
        # As text: Streamlit would import pandas to see whether a dict is a table.
        "figure": json.dumps(spec),
        "colours": tuple(SERIES),
        "title": title,
        "height": height,
        "library": _library_address(),
    }
    point = _component()(key=key, data=data, height=height, on_point_change=lambda: None).get("point")
    return point if isinstance(point, str) else None


def are_drawn() -> bool:
    """Return whether the charts in view have been drawn. Until then it is False, and the script then runs again."""
    state = _component()(
        key="el-charts-drawn", data={"library": _library_address()}, on_drawn_change=lambda: None
    )
    # With no browser there is nothing to wait for.
    return bool(state.get("drawn")) or not st.context.url


def _component() -> Callable[..., Any]:
    return st.components.v2.component(
        "elroi_chart", js=components.asset("assets/chart.js"), css=_STYLE, isolate_styles=False
    )


async def serve_library(request: Request) -> FileResponse:
    headers = {"Cache-Control": "private, immutable, max-age=31536000"}
    return FileResponse(_LIBRARY, media_type="text/javascript", headers=headers)


def preloading(app: ASGIApp) -> ASGIApp:
    """Middleware: a browser that opens Metrics fetches Plotly while Streamlit's own script is still starting."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_link(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append(
                    "Link", f"<{_library_address()}>; rel=preload; as=script"
                )
            await send(message)

        await app(scope, receive, send_with_link if scope.get("path", "").endswith("/metrics") else send)

    return serve


@cache
def _library_address() -> str:
    """Return an address that changes with the file, since browsers keep it for good."""
    return f"{LIBRARY_PATH}?size={_LIBRARY.stat().st_size}"
