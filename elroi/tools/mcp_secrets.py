"""Finds the secrets in an MCP server's entry, so that they can be masked wherever they come back."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from elroi.config import McpServer
from elroi.redaction import remember_key

_SECRET_NAME = re.compile(
    r"key|token|secret|pass|pwd|auth(?!ors?(?![a-z]))|credential|cookie|(?<![a-z])pat\b", re.I
)
_NAMES_A_PLACE = re.compile(r"[_-](?:file|dir|path)$", re.I)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
_URL_PASSWORD = re.compile(r"://[^/@:\s]*:([^/\s]+)@")
_SCHEME = re.compile(r"(?:bearer|basic|token)\s+", re.I)
_SHORTEST = 8


def remember_secrets(server: McpServer) -> list[str]:
    """The secrets, longest first. Masking every value would damage results that name a folder or a word."""
    arguments = ("", *server.args)
    named = [
        *server.env.items(),
        *server.headers.items(),
        ("", server.url or ""),
        *((flag, value) for flag, value in zip(arguments, server.args, strict=False) if flag.startswith("-")),
        *(argument.partition("=")[::2] for argument in server.args if "://" not in argument),
        *(("", argument) for argument in server.args if "://" in argument),
    ]
    found = {secret for name, value in named for secret in _secrets(name, value) if len(secret) >= _SHORTEST}
    for secret in found:
        remember_key(secret)
    return sorted(found, key=len, reverse=True)


def _secrets(name: str, value: str) -> Iterator[str]:
    if "://" in value:
        for password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))
        for key, inner in parse_qsl(value.partition("?")[2]):
            yield from _secrets(key, inner)
    elif scheme := _SCHEME.match(value):
        yield value[scheme.end() :].strip()
    elif (_SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name)) or _LOOKS_RANDOM.fullmatch(value):
        yield value.strip()
