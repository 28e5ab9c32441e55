"""What ran when: a bar for each call and tool use, on the run's own clock."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

from elroi.analysis import labels, layout
from elroi.render import elements
from elroi.render.html import Content, Markup, tag
from elroi.render.palette import call_colour, status_mark
from elroi.text import units
from elroi.trace.trace import Call, Trace


def timeline(trace: Trace, *, printed: bool = False) -> Markup:
    """A run's calls as lanes, whose `data-action` is `call:KEY` unless they are `printed` in an export."""
    if not trace.calls:
        return elements.blank("No model has been called.")
    now = labels.now(trace)
    stride = layout.stride(now)
    marks = max(1, math.ceil(now / stride))

    def row(call: Call, name: str, role: str, status: str, start: float, end: float | None) -> Markup:
        length, whole = (now if end is None else end) - start, marks * stride
        waited = 0 if role == "tool" or not length else min(1, (call.first_token_ms or 0) / length)
        action = "" if printed else labels.action(call)
        return _row(name, role, call.model, status, call_colour(call), action, (start, length, whole, waited))

    rows = []
    for heading, call in by_attempt(trace):
        caller, role, status = labels.caller(call), labels.call_role(call), labels.call_status(call)
        rows += [heading, row(call, caller, role, status, call.started, call.ended)]
        for use in call.tools.values():
            status = "running" if use.ended is None else "failed" if use.is_error else "done"
            status = "cancelled" if use.ended is not None and use.result is None else status
            rows.append(row(call, f"↳ {use.request.name}", "tool", status, use.started, use.ended))
    note = "The pale start of a bar is the wait for the first token. Time spent paused is left out."
    ticks = ["0", *(units.duration(index * stride) for index in range(1, marks + 1))]
    return chart(ticks, rows) + elements.note(note + " Click a row to inspect it." * (not printed))


# A live page draws every row again several times a second, and few of them change.
@lru_cache(maxsize=2048)
def _row(
    name: str, role: str, model: str, status: str, colour: str, action: str, span: tuple[float, ...]
) -> Markup:
    (start, length, whole, waited), mark = span, status_mark(status)
    time = mark.word if status == "reused" else units.duration(length)
    value = time, tag(f"span.el-{mark.tone}", elements.icon(mark.icon, mark.glyph))
    tip = labels.dotted(name, role, model, mark.word)
    return lane(name, role, bar(start / whole, length / whole, waited), value, colour, action, tip)


def by_attempt(trace: Trace) -> Iterator[tuple[Markup, Call]]:
    """Each call, behind a heading if it opens one of several attempts."""
    attempt = 0
    for call in trace.calls.values():
        opens = len(trace.root.attempts) > 1 and labels.run_attempt(call) != attempt
        attempt = labels.run_attempt(call)
        yield tag("h3", f"Attempt {attempt}") if opens else Markup(), call


def chart(ticks: Sequence[str], lanes: Content) -> Markup:
    """Lanes under an axis of evenly spaced ticks."""
    gaps = len(ticks) - 1
    axis = tag("div", (tag("span", tick, style=f"left:{n / gaps:.2%}") for n, tick in enumerate(ticks)))
    return tag("div.el-timeline", tag("div.el-axis", axis), lanes, style=f"--stride:{1 / gaps:.4%}")


def lane(
    name: str, role: str, track: Content, value: Content, colour: str, action: str = "", tip: str = ""
) -> Markup:
    """A row of a chart, which is a button if it has an `action`."""
    cells = tag("span", tag("b", name), tag("small", role)), tag("span.el-track", track), tag("span", value)
    selector = "button.el-lane" if action else "div.el-lane"
    return tag(selector, cells, data_action=action or None, title=tip or name, style=f"--agent:{colour}")


def bar(start: float, length: float, pale: float = 0) -> Markup:
    """A bar whose `start` and `length` are shares of the track. `pale` is a share of the bar."""
    return tag("i", style=f"left:{start:.2%};width:{length:.2%};--waited:{pale:.0%}")
