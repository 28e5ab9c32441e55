"""Adds the critical path to a run's Timeline, and Rerun to its actions."""

from elroi.analysis import labels
from elroi.analysis.critical_path import CriticalPath, Leg, critical_path
from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.render.palette import call_colour
from elroi.render.timeline import bar, lane
from elroi.text import units
from elroi.trace.trace import Trace
from elroi.ui.history.actions import rerun_item
from elroi.ui.run.extensions import Extension, Section


def path_html(trace: Trace) -> Markup:
    """The path as lanes. A row's `data-action` is `call:KEY`."""
    path = critical_path(trace)
    if not path.legs:
        return elements.blank("This run waited for no call.")
    longest = max(path.legs, key=lambda leg: leg.ms)
    on_path = len({leg.call for leg in path.legs if leg.tool is None})
    made = sum(not call.reused for call in trace.calls.values())
    gist = (
        f"The run took {units.duration(path.whole_ms)}, and waited for {on_path} of its "
        f"{units.plural(made, 'call')}. The longest wait, {longest.ms / path.whole_ms:.0%} of the time, was for "
        f"{' ('.join(_names(longest))})."
    )
    rest = (
        f"{units.duration(path.between_ms)} passed between them. Making any other call faster would not have "
        "shortened the run. Click a row to inspect it."
    )
    lanes = join(_lane(leg, path) for leg in path.legs)
    return join(tag("p", gist), tag("div.el-timeline.el-path", lanes), elements.note(rest))


def _names(leg: Leg) -> tuple[str, str]:
    if leg.tool:
        return leg.tool.request.name, "tool"
    cut_short = leg.call.ended is not None and leg.ended < leg.call.ended
    role = labels.call_role(leg.call) + (", in part" if cut_short else "")
    several = len(leg.call.execution.trace.root.attempts) > 1
    return labels.caller(leg.call), f"attempt {labels.run_attempt(leg.call)}, {role}" if several else role


def _lane(leg: Leg, path: CriticalPath) -> Markup:
    name, role = _names(leg)
    left, share = (leg.started - path.started) / path.whole_ms, leg.ms / path.whole_ms
    value = units.duration(leg.ms), tag("small", f"{share:.0%}")
    tip, call = labels.dotted(name, role, leg.call.model), leg.call
    return lane(name, role, bar(left, share), value, call_colour(call), labels.action(call), tip)


def _section(trace: Trace) -> Markup:
    heading = elements.heading("Critical path", "The calls that the run had to wait for")
    return tag("div", heading, path_html(trace))


EXTENSION = Extension(
    sections=[
        Section(
            "critical path", "timeline", _section, when=lambda trace: bool(trace.steps) and not trace.live
        )
    ],
    again=[rerun_item],
)
