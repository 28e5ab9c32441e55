"""What every page draws with. `html` is the one way to Streamlit for HTML, and shows a plain `str` as text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Literal

import streamlit as st

from elroi.errors import ElroiError
from elroi.redaction import redact_error
from elroi.render import elements
from elroi.render.html import Content, Markup, join, tag
from elroi.render.palette import Tone
from elroi.text import excerpt, printable
from elroi.ui.wording import in_the_app

_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>$~#|&]|^[-+]|(?<=\d)[.)](?= )")
# Streamlit rewrites emoji codes, icons and arrows after parsing Markdown, so a backslash cannot stop it.
_REWRITTEN = re.compile(r"(?<=:)(?=[\w+-])|(?<=[-<>~])(?=[->=])")


def label(text: str, length: int = 120) -> str:
    """Users' or models' words for anything in Streamlit that renders Markdown: labels, captions, help."""
    joined = _REWRITTEN.sub("\u2060", excerpt(printable(text), length))
    return _MARKDOWN_SIGN.sub(lambda sign: "\\" + sign[0], joined)


def html(*content: Content, width: Literal["stretch", "content"] = "stretch") -> None:
    """Draw markup. A plain `str` shows as text."""
    markup = join(content)
    # Streamlit refuses an empty body, and reads one that is a file's path from the disk.
    st.html(str(markup if markup.startswith("<") else tag("span", markup)), width=width)


@cache
def asset(path: str) -> str:
    """The text of a script or a picture, by its path in this package."""
    return (Path(__file__).parent / path).read_text(encoding="utf-8")


def style(path: str) -> None:
    """Load a style sheet, by its path in this package."""
    html(elements.style_sheet(Path(__file__).parent / path))


def note(text: str) -> None:
    html(tag("p.el-note", text))


def blank(text: str) -> None:
    html(elements.blank(text))


def row(*content: Content) -> None:
    """Draw pieces side by side."""
    html(tag("div.el-row", content))


def notice(text: str, tone: Tone = "neutral", title: str = "") -> None:
    html(elements.notice(in_the_app(text), tone, title))


def toast(error: Exception) -> None:
    """Show a refusal that has no place on the page."""
    st.toast(label(in_the_app(redact_error(str(error))), 400), duration="long")


def problem(error: Exception | str) -> None:
    html(problem_html(error))


def problem_html(error: Exception | str) -> Markup:
    return elements.notice(in_the_app(redact_error(str(error))), "bad")


@contextmanager
def error_boundary() -> Iterator[None]:
    """Shows a refusal in its place, and leaves the rest of the page in view."""
    try:
        yield
    except ElroiError as error:
        problem(error)


def stats(items: Sequence[elements.Stat | tuple[str, str] | tuple[str, str, str]]) -> None:
    html(elements.stats(items))


def empty_state(title: str, hint: str, icon: str = "inbox") -> None:
    """Says that there is nothing here yet, and what to do next."""
    html(tag("div.el-empty", elements.icon(icon), tag("h2", title), tag("p", hint)))


def heading(title: str, caption: str) -> None:
    html(tag("div.el-heading", tag("h1", title), tag("p", caption)))


def unseen_heading(title: str) -> None:
    """Name a page for screen readers, where it shows no heading."""
    html(tag("h1.el-unseen", title))


def height_for(text: str) -> int:
    """The height of a box for editing a text. It stays put while one types, as do the buttons under it."""
    lines = sum(len(line) // 60 + 1 for line in text[:4000].split("\n"))
    return 56 + 22 * min(12, max(2, lines))


def prose(text: str) -> None:
    """Draw users' or models' Markdown."""
    html(elements.prose(text))
