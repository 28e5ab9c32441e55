"""Builds HTML in which text is escaped by default: a `str` is text, and only `Markup` is HTML."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from markupsafe import Markup as Markup

from elroi.text import well_formed

Content: TypeAlias = "str | int | Iterable[Content] | None"
"""Text, markup, or any nesting of them. None and False add nothing, so `note and tag("p", note)` works."""

_VOID = frozenset({"br", "hr", "img", "input", "link", "meta"})
_SPECIAL = re.compile("[&<>\"'\x00\ud800-\udfff]")


def tag(selector: str, /, *content: Content, **attributes: object) -> Markup:
    """An element, as in `tag("button.el-chip", name, data_action="open", disabled=True)`.

    An attribute that is None or False is left out, but for `aria_*`, which spells out true and false.
    """
    opening, closing = _ends(selector)
    for key, value in attributes.items():
        if isinstance(value, bool) and key.startswith("aria_"):
            value = "true" if value else "false"
        if value is not None and value is not False:
            opening += f" {key.replace('_', '-')}" + ("" if value is True else f'="{_escape(str(value))}"')
    return Markup("".join((opening, ">", *map(_flat, content), closing)))


def join(*content: Content) -> Markup:
    """Pieces one after another. `"".join` would turn markup back into text."""
    return Markup(_flat(content))


@lru_cache(maxsize=1024)
def _ends(selector: str) -> tuple[str, str]:
    name, *classes = selector.split(".")
    if not name.isalnum():
        raise ValueError(f"{name!r} is not the name of an element.")
    opening = "<" + name + (f' class="{_escape(" ".join(classes))}"' if classes else "")
    return opening, "" if name in _VOID else "</" + name + ">"


def _flat(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _escape(content)
    if content is None or content is False:
        return ""
    return str(content) if isinstance(content, int) else "".join(map(_flat, content))


def _escape(text: str) -> str:
    return html.escape(well_formed(text)).replace("\x00", "\ufffd") if _SPECIAL.search(text) else text
