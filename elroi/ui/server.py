"""Starts the app's server, the same way for `elroi ui` and `streamlit run app.py`."""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import click
import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Route, WebSocketRoute
from streamlit import config
from streamlit.web import cli

from elroi.config import settings
from elroi.errors import ElroiError
from elroi.models.client import open_models
from elroi.service.history import RunFilter, check_health, list_runs
from elroi.service.jobs import signal_here
from elroi.service.receiving import reading_traces
from elroi.ui import access, charts
from elroi.ui.auth import SignInMiddleware
from elroi.ui.run import feed
from elroi.ui.run.panels import FEED_PATH, PREVIEW_PATH

_SHUTDOWN_SECONDS = 10
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]


def launch(host: str, port: int) -> None:
    """Serve until Ctrl-C. Bad settings and an unusable database raise first."""
    open_models()
    check_health()
    arguments = ["run", str(settings.bundled("app.py")), f"--server.address={host}", f"--server.port={port}"]
    with suppress(click.Abort):
        cli.main(arguments, prog_name="streamlit", standalone_mode=False)


def middleware() -> list[Middleware]:
    return [Middleware(SignInMiddleware), Middleware(charts.preloading)]


def routes() -> list[BaseRoute]:
    base = config.get_option("server.baseUrlPath").strip("/")
    root = f"/{base}/" if base else "/"
    return [
        WebSocketRoute(root + FEED_PATH, feed.serve),
        Route(root + PREVIEW_PATH + "/{run}", feed.serve_preview),
        Route(root + charts.LIBRARY_PATH, charts.serve_library),
    ]


def prepare() -> None:
    """Refuse an unguarded address before the first request is served."""
    try:
        access.check_address(config.get_option("server.address") or "")
    except ElroiError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    # The middleware keeps to loopback names where there is no password. Where there is one, a team reaches the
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
    click.echo(f"Elroi is at {url.rstrip('/')} (Ctrl-C stops it)")
    if _has_desktop():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    with reading_traces():
        yield
    with suppress(ElroiError, TimeoutError):
        await asyncio.wait_for(_stop_runs(), _SHUTDOWN_SECONDS)


async def _stop_runs() -> None:
    """Stop this process's runs. An experiment's are left to show as interrupted, so that it takes them up again."""
    running = list_runs(RunFilter(status="running"), limit=None)
    stopping = [run.id for run in running if not run.experiment_id]
    # Only the runs of this process hear the signal, and they hear it until their ending is stored.
    while stopping := [run_id for run_id in stopping if signal_here(run_id, "stop")]:
        await asyncio.sleep(0.05)


def _has_desktop() -> bool:
    """Whether there is a desktop. Without one, `webbrowser` would start a text browser in the terminal."""
    screen = sys.platform in ("darwin", "win32") or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    return bool(screen) and sys.stdout.isatty()
