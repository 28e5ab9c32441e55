"""Draws a graph of steps, in which a manager's node holds the graph of its own plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from elroi.analysis.layout import COLUMN_GAP, Box, Point, place
from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.render.palette import status_mark

_WIDTH = 176
_HEIGHT = 44
_SLIM_HEIGHT = 26
_MOST_ROOMY_ROWS = 3
_INSET = 8
_VISIBLE_HEIGHT = 270
_SQUEEZE = 0.72
_PAGE_WIDTH = 880


@dataclass(frozen=True)
class Node:
    key: str
    title: str
    note: str
    colour: str
    status: str
    after: tuple[str, ...] = ()
    action: str = ""
    tip: str = ""
    inside: tuple["Node", ...] = ()
    short_note: str = ""
    """Stands for the note in a crowded graph."""
    minor: bool = False
    """The plan, the answer and the gate, which frame the steps."""


@dataclass(frozen=True)
class _Drawing:
    html: Markup
    width: float
    height: float


def draw(nodes: Sequence[Node], *, printed: bool = False) -> Markup:
    """A graph from left to right, whose widths give a little before it has to scroll.

    Paper cannot scroll, so a `printed` graph runs from top to bottom where that fits better.
    """
    drawing, turned = _draw(nodes, False), False
    if (
        printed
        and drawing.width * _SQUEEZE > _PAGE_WIDTH
        and (other := _draw(nodes, True)).width < drawing.width
    ):
        drawing, turned = other, True
    size = f"min-width:{drawing.width * _SQUEEZE:.0f}px;max-width:{drawing.width * 1.3:.0f}px"
    canvas = tag("div.el-canvas", drawing.html, style=f"{size};height:{drawing.height:.0f}px")
    return tag(f"div.el-graph{'.el-turned' * turned}", canvas, role="group", aria_label="The plan as a graph")


def _draw(nodes: Sequence[Node], turned: bool) -> _Drawing:
    inner = {node.key: _draw(node.inside, turned) for node in nodes if node.inside}

    def turn(a: float, b: float) -> Point:
        return (b, a) if turned else (a, b)

    for row_height in (_HEIGHT, _SLIM_HEIGHT):
        boxes = [Box(n.key, *turn(*_size(n, inner.get(n.key), row_height)), n.after) for n in nodes]
        layout = place(boxes, centred_up_to=_PAGE_WIDTH if turned else _VISIBLE_HEIGHT)
        if max(Counter(box.x for box in boxes).values()) <= _MOST_ROOMY_ROWS:
            break

    width, height = turn(layout.width, layout.height)
    mirror = "matrix(0 1 1 0 0 0)" if turned else None
    edges = tag("path", d="".join(map(_curve, layout.edges)), transform=mirror)
    pieces = [
        tag(
            "svg",
            edges,
            viewBox=f"0 0 {width:.0f} {height:.0f}",
            preserveAspectRatio="none",
            aria_hidden=True,
        )
    ]
    for node, box in zip(nodes, boxes, strict=True):
        (x, y), (wide, high) = turn(box.x, box.y), turn(box.width, box.height)
        style = f"left:{x / width:.3%};width:{wide / width:.3%};top:{y:.0f}px;height:{high:.0f}px;--agent:{node.colour}"
        if drawing := inner.get(node.key):
            canvas = tag("div.el-canvas", drawing.html, style=f"height:{drawing.height:.0f}px")
            selector = "div.el-group.el-linked" if node.after else "div.el-group"
            pieces.append(tag(selector, _button(node, "", True), canvas, style=style))
        else:
            pieces.append(_button(node, style, high == _SLIM_HEIGHT))
    return _Drawing(join(pieces), width, height)


def _size(node: Node, inner: _Drawing | None, height: int) -> Point:
    if inner:
        return inner.width + 2 * _INSET, inner.height + _SLIM_HEIGHT + _INSET + 2
    return (_WIDTH * 0.75, _HEIGHT) if node.minor else (_WIDTH, height)


@lru_cache(maxsize=2048)
def _button(node: Node, style: str, slim: bool) -> Markup:
    mark = status_mark(node.status)
    tip = f"{node.title} · {node.note} · {mark.word}" + (f"\n{node.tip}" if node.tip else "")
    note = node.short_note if slim and not node.inside else node.note
    return tag(
        f"button.el-node.el-{mark.tone}{'.el-slim' * slim}{'.el-linked' * bool(node.after)}",
        tag("span", tag("b", node.title), " ", tag("small", note)),
        elements.icon(mark.icon, mark.glyph),
        data_status=node.status,
        data_action=node.action or None,
        disabled=not node.action,
        style=style,
        title=tip,
        aria_label=tip,
    )


def _curve(points: list[Point]) -> str:
    x, y = points[0]
    path = f"M{x:.0f} {y:.0f}"
    for next_x, next_y in points[1:]:
        # It bends only in the gap before a column, where no box stands.
        bend = max(x, next_x - COLUMN_GAP)
        middle = (bend + next_x) / 2
        path += f"H{bend:.0f}C{middle:.0f} {y:.0f} {middle:.0f} {next_y:.0f} {next_x:.0f} {next_y:.0f}"
        x, y = next_x, next_y
    return path
