"""How other parts of the app add to the run view, the Playground and Settings.

Each folder of `elroi.ui` that is listed here defines `EXTENSION = Extension(...)` in its `extension.py`.
Whatever returns HTML, and every `when`, also runs outside a session, and so may not use `st` or `visitors`.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from elroi.render.html import Markup
    from elroi.squad.schema import Squad
    from elroi.trace.trace import Call, Trace
    from elroi.ui.run.panels import Params

_FOLDERS = ("debugger", "present", "evals", "history", "workers")


@dataclass(frozen=True)
class Tab:
    """A tab of a run, drawn only while it is open. `?tab=` takes its name."""

    name: str
    title: str
    draw: Callable[[Trace], None] | None = None
    """Draws its widgets, under its HTML."""
    html: Callable[[Trace, Params], Markup] | None = None
    when: Callable[[Trace], bool] = lambda trace: True


@dataclass(frozen=True)
class Section:
    """Drawn at the end of the tab named `tab`, or at its top when `?tab=` is the section's own name."""

    name: str
    tab: str
    html: Callable[[Trace], Markup]
    when: Callable[[Trace], bool]


@dataclass(frozen=True)
class Extension:
    tabs: Sequence[Tab] = ()
    fixes: Sequence[Tab] = ()
    """The tabs inside Fix."""
    sections: Sequence[Section] = ()
    actions: Sequence[Callable[[Trace], None]] = ()
    """Each draws a small button, link or popover in the row above a run that is not running."""
    again: Sequence[Callable[[Trace], None]] = ()
    more: Sequence[Callable[[Trace], None]] = ()
    """Each draws a `menus.item` in that row's Go again, or in the owner's More."""
    live_actions: Sequence[Callable[[Trace], None]] = ()
    """Likewise, beside Stop, while it is running."""
    banners: Sequence[Callable[[Trace], None]] = ()
    """Drawn above the tabs of any run; most draw nothing most of the time."""
    paused: Sequence[Callable[[Trace], None]] = ()
    """Drawn above the tabs of a paused run, in place of the plain Resume button."""
    call_actions: Sequence[Callable[[Trace, Call], Markup]] = ()
    """Each returns buttons for the inspector, beside a call's heading, while the run is not running."""
    start_options: Sequence[Callable[[Squad], Mapping[str, Any]]] = ()
    """Each draws widgets in the Playground's Options, and returns keywords for `runs.start`."""
    settings: Sequence[Callable[[], None]] = ()
    """Each draws a section at the end of Settings."""


@cache
def extensions() -> tuple[Extension, ...]:
    return tuple(importlib.import_module(f"elroi.ui.{folder}.extension").EXTENSION for folder in _FOLDERS)
