"""Starts the app's server, the same way for `elroi ui` and `streamlit run app.py`."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, WebSocketRoute
from streamlit import config

from elroi.cli.console import say, show
from elroi.errors import ElroiError
from elroi.ui import access
from elroi.ui.door import Door
from elroi.ui.run import feed
from elroi.ui.run.panels import FEED_PATH

_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]


def middleware() -> list[Middleware]:
    return [Middleware(Door)]


def routes() -> list[BaseRoute]:
    base = config.get_option("server.baseUrlPath").strip("/")
    return [WebSocketRoute(f"/{base}/{FEED_PATH}" if base else f"/{FEED_PATH}", feed.serve)]


def prepare() -> None:
    """Refuse an unguarded address before the first request is served."""
    try:
        access.check_address(config.get_option("server.address") or "")
    except ElroiError as error:
        say(f"Error: {error}")
        sys.exit(2)
    # The door keeps to loopback names where there is no password. Where there is one, a team reaches the
    # app by any name, unless its own list says otherwise.
    if list(config.get_option("server.allowedHosts")) == _LOOPBACK_NAMES:
        address = config.get_option("server.address")
        config.set_option("server.allowedHosts", ["*"] if access.password() else [*_LOOPBACK_NAMES, address])


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    host = config.get_option("server.address") or "localhost"
    host = "localhost" if host in ("127.0.0.1", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    scheme = "https" if config.get_option("server.sslCertFile") else "http"
    url = f"{scheme}://{host}:{config.get_option('server.port')}/{config.get_option('server.baseUrlPath')}"
    show(f"Elroi is at {url.rstrip('/')} (Ctrl-C stops it)")
    if _has_desktop():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    yield


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in the terminal."""
    screen = sys.platform in ("darwin", "win32") or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    return bool(screen) and sys.stdout.isatty()
