"""The small pieces of HTML that pages and exports are made of. `elements.css` styles them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from elroi.analysis import labels
from elroi.render import markdown
from elroi.render.html import Content, Markup, tag
from elroi.render.palette import Tone, agent_colour, status_mark
from elroi.squad.schema import Squad
from elroi.trace.simulation import Simulable

STYLES = Path(__file__).with_name("elements.css")

_NOTICE_ICONS = {"good": "check_circle", "warn": "warning", "bad": "error"}


class Stat(NamedTuple):
    name: str
    value: str
    note: str = ""
    tip: str = ""


@cache
def style_sheet(*paths: Path) -> Markup:
    return tag("style", (Markup(path.read_text(encoding="utf-8")) for path in paths))


@lru_cache(maxsize=256)
def icon(name: str, glyph: str | None = None) -> Markup:
    """A Material Symbol. An export has no icon font, and shows the glyph or nothing."""
    return tag("span.el-icon", data_icon=name, data_glyph=glyph, aria_hidden=True)


def badge(text: str, tone: Tone = "neutral", symbol: str = "", tip: str = "") -> Markup:
    return tag(f"span.el-badge.el-{tone}", symbol and icon(symbol), text, title=tip or None)


@lru_cache(maxsize=64)
def status(name: str, *, printed: bool = False) -> Markup:
    """A status as a badge. One that is `printed` in an export has its shape in its text."""
    mark = status_mark(name)
    return (
        badge(f"{mark.glyph} {mark.word}", mark.tone) if printed else badge(mark.word, mark.tone, mark.icon)
    )


def simulated(shown: bool = True) -> Markup:
    tip = "No model was called: this comes from Elroi's simulator."
    return badge("Simulated", "warn", "science", tip) if shown else Markup()


def scripted(shown: bool = True) -> Markup:
    return badge("Scripted", "warn", tip=labels.SCRIPTED) if shown else Markup()


def simulation(output: Simulable) -> Markup:
    """The badges of whatever the simulator wrote, and none for a model's output."""
    return simulated(output.simulated) + scripted(output.scripted)


def named(name: str, colour: str) -> Markup:
    """A name behind a dot of its colour."""
    return tag("span.el-agent", name, style=f"--agent:{colour}", title=name)


def agent(squad: Squad | None, agent_id: str) -> Markup:
    found = squad and squad.find_agent(agent_id)
    return named(found.name if found else agent_id, agent_colour(squad, agent_id))


def prose(text: str) -> Markup:
    """Users' or models' Markdown as HTML. `st.markdown` would fetch images and read prices as maths."""
    return tag("div.el-prose", markdown.render(text))


def notice(text: str, tone: Tone = "neutral", title: str = "") -> Markup:
    words = tag("div", title and (tag("b", title), " "), text)
    role = "alert" if tone == "bad" else "status"
    return tag(f"div.el-notice.el-{tone}", icon(_NOTICE_ICONS.get(tone, "info")), words, role=role)


def note(text: str) -> Markup:
    """Small print, or nothing where there is no text."""
    return tag("p.el-note", text) if text else Markup()


def muted(text: str) -> Markup:
    return tag("span.el-muted", text)


def blank(text: str) -> Markup:
    """A box that says why there is nothing to show."""
    return tag("p.el-blank", text)


def title(text: str, *beside: Content, end: Content = None) -> Markup:
    """A card's heading. `end` stands at its far side."""
    return tag("header.el-title", tag("h2", text), beside, tag("span", end))


def heading(text: str, remark: str = "") -> Markup:
    return title(text, tag("small", remark))


@lru_cache(maxsize=1024, typed=True)
def button(text: str, action: str, label: str | None = None) -> Markup:
    """A button for live HTML, which reports its `action`. Without one it is hidden, and keeps its room."""
    return tag("button.el-button", text, aria_label=label, data_action=action or None, disabled=not action)


def fold(
    name: str, remark: str, colour: str, *body: Content, beside: Content = None, **more: object
) -> Markup:
    """A titled box that opens on a click. `more` are its attributes, such as `open`."""
    summary = tag("summary", icon("chevron_right"), tag("b", name, title=name), beside, tag("small", remark))
    return tag("details.el-segment", summary, body, style=f"--agent:{colour}", **more)


@lru_cache(maxsize=2048, typed=True)
def list_item(name: str, remark: str, state: str, **more: object) -> Markup:
    """A button in a list of calls or runs, with the mark of its status. `more` are its attributes."""
    mark = status_mark(state)
    words = tag("span", tag("b", name), tag("small", remark))
    tip = f"{name} · {remark} · {mark.word}"
    return tag(f"button.el-call.el-{mark.tone}", words, icon(mark.icon), title=tip, **more)


def stats(items: Iterable[Stat | tuple[str, str] | tuple[str, str, str]]) -> Markup:
    """A strip of figures."""
    cells = (
        tag(
            "div", tag("dt", name), tag("dd", tag("b", value), " ", tag("small", remark)), title=tip or remark
        )
        for name, value, remark, tip in (Stat(*item) for item in items)
    )
    return tag("dl.el-stats", cells)


def block_table(
    header: Sequence[str], rows: Iterable[Iterable[Content]], titled: Callable[[str], Content] = str
) -> Markup:
    """A table whose rows become blocks on a phone, with each cell under its column's title."""
    head = tag("thead", tag("tr", (tag("th", titled(name)) for name in header)))
    lines = (
        tag("tr", (tag("td", cell, data_label=name) for name, cell in zip(header, row, strict=True)))
        for row in rows
    )
    return tag("table.el-blocks", head, tag("tbody", lines))


def table(header: Iterable[Content], rows: Iterable[Iterable[Content]]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", cell) for cell in header)))
    return tag("table", head, tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows)))
