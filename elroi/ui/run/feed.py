"""Sends a run's HTML to the page with no script running: a live run's panels, and what a click will show.

A rerun of even an empty fragment costs the server and the browser tens of milliseconds each, which is too
much to pay for every few words, or to wait for after a click.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from elroi.errors import ElroiError
from elroi.render.html import Markup, join
from elroi.render.timeline import timeline
from elroi.render.totals import summary
from elroi.service import runs
from elroi.service.history import Follower, find_run
from elroi.trace.trace import Trace
from elroi.ui import access, auth
from elroi.ui.run import address, inspector, overview, tabs
from elroi.ui.run.panels import Params, shape

_POLL_SECONDS = 0.04
_CLOCK_SECONDS = 0.5
# Drawing shares a processor with the run itself, so it rests this many times as long as it worked.
_REST = 2

_TABS: dict[str, Callable[[Trace, Params], dict[str, Markup]]] = {
    "inspector": inspector.panels_of,
    "timeline": lambda trace, params: {"timeline": timeline(trace)},
}


async def serve(socket: WebSocket) -> None:
    """Send the browser each change: the panels that differ, and whether the page is `stale` in other ways too.

    The next waits until the page has drawn it, so a slow browser skips moments instead of falling behind.
    """
    await socket.accept()
    with suppress(WebSocketDisconnect):
        # The page's script says what went wrong, if anything did.
        with suppress(ElroiError):
            await _send_changes(socket, dict(socket.query_params))
        await socket.send_json({"panels": {}, "stale": True})
        await socket.close()


def serve_preview(request: Request) -> JSONResponse:
    """Answer with the tabs as they will be after the click that `?action=` names, or with null."""
    params = dict(request.query_params)
    markup = None
    # The page's script says what went wrong, if anything did.
    with suppress(ElroiError):
        trace = _follow(request, request.path_params["run"]).refresh()
        markup = tabs.tabs_html(trace, params | address.changes_of(params.get("action", "")))
    return JSONResponse(markup, headers={"Cache-Control": "no-store"})


def _follow(connection: HTTPConnection, name: str) -> Follower:
    # Without a cookie, a visitor has no runs of their own.
    visitor = (auth.visitor_of(connection.cookies) or access.new_visitor()) if access.view_only() else None
    return runs.follow(find_run(name, visitor=visitor))


async def _send_changes(socket: WebSocket, params: Params) -> None:
    follower = await asyncio.to_thread(_follow, socket, params.get("run", ""))
    sent: dict[str, Markup] = {}
    seq, drawn_at = 0, 0.0
    while True:
        trace = await asyncio.to_thread(follower.refresh)
        worked = 0.0
        if trace.seq != seq or time.monotonic() - drawn_at > _CLOCK_SECONDS:
            seq, drawn_at = trace.seq, time.monotonic()
            panels, worked = await asyncio.to_thread(_draw, trace, params)
            changed = {name: markup for name, markup in panels.items() if sent.get(name) != markup}
            await socket.send_json({"panels": changed, "stale": shape(trace, params) != params.get("shape")})
            await socket.receive_text()
            sent = panels
        if not trace.live:
            return
        await asyncio.sleep(max(_POLL_SECONDS, _REST * worked - (time.monotonic() - drawn_at)))


def _draw(trace: Trace, params: Params) -> tuple[dict[str, Markup], float]:
    began = time.thread_time()
    tab = _TABS.get(params.get("tab", "").lower(), overview.panels_of)
    panels = {"summary": summary(trace)} | tab(trace, params)
    return {name: join(markup) for name, markup in panels.items()}, time.thread_time() - began
