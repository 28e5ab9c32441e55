"""The middleware that every request and message passes: it checks the host, the origin and the password."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from string import Template
from typing import Literal
from urllib.parse import parse_qs, quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config

from elroi.config.network import is_loopback
from elroi.errors import ElroiError
from elroi.gateway import otlp
from elroi.gateway.tokens import TokenError, bearer_of, load_secret
from elroi.render.html import join
from elroi.ui import access, components

_NOT_PAGES = ("/_stcore/", "/media/", "/component/", "/static/", "/app/", "/auth/", "/feed/")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?")
_LONGEST_FORM = 4096
_REFUSED: Message = {"type": "websocket.close", "code": 1008}
_WRONG_GUESS_SECONDS = 0.5

# Whatever slips into a page, the browser fetches nothing from another origin.
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'self'; base-uri 'self'"


def cookie_name(kind: Literal["pass", "visitor"]) -> str:
    # Browsers share cookies between the ports of a host.
    return f"elroi_{kind}_{config.get_option('server.port')}"


def visitor_of(cookies: Mapping[str, str]) -> str | None:
    """Return the visitor whom a request's signed cookie names."""
    value = cookies.get(cookie_name("visitor"))
    return access.read_visitor(value) if isinstance(value, str) else None


class SignInMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        cookie = None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers.setdefault("Referrer-Policy", "same-origin")
                if cookie:
                    headers.append("Set-Cookie", cookie)
            await send(message)

        try:
            answer = await _intercept(scope, receive)
            cookie = None if answer else _new_visitor_cookie(scope)
        except ElroiError as error:
            answer = PlainTextResponse(str(error), 503)
        if scope["type"] != "websocket":
            await (answer or self._app)(scope, receive, send_with_headers)
        elif answer:
            await send(_REFUSED)
        else:
            socket = _GuardedSocket(scope, receive, send)
            await self._app(scope, socket.receive, socket.send)


class _GuardedSocket:
    """Checks the sign-in at each message, so that no click, tick or feed outlasts it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._connection, self._receive, self._send = HTTPConnection(scope), receive, send
        self._closed = False

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] != "websocket.receive":
            return message
        with suppress(ElroiError):
            if _is_signed_in(self._connection, access.password()):
                return message
        self._closed = True
        await self._send(_REFUSED)
        return {"type": "websocket.disconnect", "code": _REFUSED["code"]}

    async def send(self, message: Message) -> None:
        if not self._closed:
            await self._send(message)


def _is_signed_in(connection: HTTPConnection, password: str | None) -> bool:
    return not password or access.is_valid_pass(connection.cookies.get(cookie_name("pass"), ""), password)


def _new_visitor_cookie(scope: Scope) -> str | None:
    """Return the Set-Cookie header for a browser that opens a page of a view-only app for the first time."""
    if _path(scope).startswith(_NOT_PAGES) or not access.view_only():
        return None
    if visitor_of(HTTPConnection(scope).cookies):
        return None
    response = Response()
    value = access.sign_visitor(access.new_visitor())
    _set_cookie(response, scope, cookie_name("visitor"), value, access.VISITOR_SECONDS)
    return response.headers["set-cookie"]


def _set_cookie(response: Response, scope: Scope, name: str, value: str, seconds: int) -> None:
    response.set_cookie(name, value, max_age=seconds, httponly=True, secure=scope["scheme"] == "https")


def _base() -> str:
    return f"/{config.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def _path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(_base())


async def _intercept(scope: Scope, receive: Receive) -> Response | None:
    """The answer to a request that must not reach Streamlit as it is."""
    connection = HTTPConnection(scope)
    path = _path(scope)
    password = access.password()
    if path == "/_stcore/health":
        return None
    if not _is_own_host(connection, password):
        return PlainTextResponse("Elroi does not answer to this host name. Open it at localhost.", 403)
    if scope["type"] == "http" and path in otlp.PATHS:
        return await otlp.export(Request(scope, receive), partial(_exporter_tenant, connection, password))
    if scope["type"] == "websocket" and not _is_own_origin(connection):
        return Response(status_code=403)
    # A tab that reconnects asks for this, and would show its refusal as a bare 401. It holds nothing of Elroi's.
    if password and not _is_signed_in(connection, password) and path != "/_stcore/host-config":
        if scope["type"] == "websocket" or path.startswith(_NOT_PAGES):
            return PlainTextResponse("Open Elroi and enter its password first.", 401)
        return await _sign_in(Request(scope, receive), password)
    if path == "/_stcore/signed-in":
        return Response(status_code=204, headers={"Cache-Control": "no-store"})
    # Streamlit serves the default page at the root alone.
    if path.rstrip("/") == "/playground":
        return RedirectResponse(_address(f"{_base()}/", scope))
    # A sign-in form that stayed open while another tab signed in.
    if scope.get("method") == "POST" and not path.startswith(_NOT_PAGES):
        return RedirectResponse(_address(scope["path"], scope), 303)
    return None


def _exporter_tenant(connection: HTTPConnection, password: str | None) -> str:
    """Return whose spans these are. Only an app that is open to its owner alone takes them without a token."""
    if not password and not access.view_only():
        with suppress(TokenError):
            if "authorization" in connection.headers:
                return bearer_of(connection.headers, load_secret()).tenant
        return "default"
    return bearer_of(connection.headers, load_secret()).tenant


def _is_own_host(connection: HTTPConnection, password: str | None) -> bool:
    """Whether a request names this machine. Without a password, any other name is DNS rebinding."""
    host = connection.headers.get("host", "")
    if password:
        return is_listed_host(host, config.get_option("server.allowedHosts"))
    return is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0])


def is_listed_host(host: str, allowed: Sequence[str]) -> bool:
    """Return whether a Host header is in a list such as `server.allowedHosts`. An empty list allows any."""
    if not allowed:
        return True
    if not (match := _HOST.fullmatch(host.lower())):
        return False
    name = match[1].strip("[]").rstrip(".")
    patterns = (each.strip().lower().rstrip(".") for each in allowed)
    return any(
        each in ("*", name) or (each.startswith("*.") and name.endswith(each[1:])) for each in patterns
    )


def _is_own_origin(connection: HTTPConnection) -> bool:
    origin = connection.headers.get("origin")
    if origin is None or origin in config.get_option("server.corsAllowedOrigins"):
        return True
    try:
        return urlsplit(origin).netloc == connection.headers.get("host")
    except ValueError:
        return False


async def _sign_in(request: Request, password: str) -> Response:
    """Answer with the sign-in form, at the address that was asked for so that a deep link survives it."""
    if request.method != "POST":
        return _form("", 200)
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return _form("That is too long to be the password.", 413)
    typed = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
    guess = access.guesses.check(request.client.host if request.client else "", typed, password)
    if not guess.right:
        await asyncio.sleep(_WRONG_GUESS_SECONDS)
        return _form(guess.complaint, 429 if guess.wait_seconds else 401)
    response = RedirectResponse(_address(request.scope["path"], request.scope), 303)
    _set_cookie(
        response, request.scope, cookie_name("pass"), access.issue_pass(password), access.PASS_SECONDS
    )
    return response


def _form(complaint: str, status: int) -> Response:
    page = Template(components.asset("assets/sign_in.html"))
    text = page.substitute(complaint=join(complaint), mark=components.asset("assets/mark.svg"))
    return HTMLResponse(text, status, headers={"Cache-Control": "no-store"})


def _address(path: str, scope: Scope) -> str:
    """An address on this origin: one that began with two slashes would name another host."""
    query = scope["query_string"].decode("latin-1")
    return quote("/" + path.lstrip("/")) + (f"?{query}" if query else "")
