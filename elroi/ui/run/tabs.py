"""A run's tabs as one piece of HTML: the row of tabs, and whatever the open one shows besides widgets.

It depends on the trace and the URL's parameters alone, so `feed` can send it with no script running.
"""

from collections.abc import Callable
from functools import partial

from elroi.errors import ElroiError
from elroi.render.html import Markup, join, tag
from elroi.render.timeline import timeline
from elroi.trace.trace import Trace
from elroi.ui import components
from elroi.ui.run import address, inspector, overview, panels
from elroi.ui.run.extensions import Tab, extensions
from elroi.ui.run.panels import Params

_FIX = "fix"
_OWN = (
    Tab("overview", "Overview", html=overview.tab_html),
    Tab("inspector", "Inspector", inspector.draw_downloads_and_dialog, html=inspector.tab_html),
    Tab("timeline", "Timeline", html=lambda trace, params: panels.place("timeline", timeline(trace))),
)


def open_tab(trace: Trace, params: Params) -> Tab:
    """The tab that `?tab=` names, or that holds the section which it names, or else the first."""
    name, fixes = params.get("tab", "").lower(), _fixes(trace)
    sections = {each.name: each.tab for extension in extensions() for each in extension.sections}
    by_name = {tab.name: tab for tab in (*_main_tabs(trace), *fixes)} | {_FIX: fixes[0]}
    return by_name.get(sections.get(name, name), _OWN[0])


def tabs_html(trace: Trace, params: Params) -> Markup:
    tab, fixes = open_tab(trace, params), _fixes(trace)
    row = [_button(each, each is tab) for each in _main_tabs(trace)]
    row.append(address.tab_button("Fix", tab in fixes, has_widgets=True, tab=_FIX))
    rows = [address.tab_row("Views of the run", row)]
    if tab in fixes:
        rows.append(address.tab_row("Ways to fix it", [_button(f, f is tab) for f in fixes], pills=True))

    parts = {tab.name: partial(tab.html, trace, params)} if tab.html else {}
    for section in (each for extension in extensions() for each in extension.sections):
        if section.tab == tab.name and section.when(trace):
            parts[section.name] = partial(section.html, trace)
    names = sorted(parts, key=lambda name: name != params.get("tab", "").lower())
    body = join(_or_refusal(parts[name]) for name in names)
    return join(
        rows, body and tag("div.el-tab-body", body, role="tabpanel", aria_label=tab.title, data_key=tab.name)
    )


def _main_tabs(trace: Trace) -> list[Tab]:
    return [*_OWN, *(tab for each in extensions() for tab in each.tabs if tab.when(trace))]


def _fixes(trace: Trace) -> list[Tab]:
    return [tab for each in extensions() for tab in each.fixes if tab.when(trace)]


def _button(tab: Tab, is_open: bool) -> Markup:
    return address.tab_button(tab.title, is_open, has_widgets=tab not in _OWN, tab=tab.name)


def _or_refusal(part: Callable[[], Markup]) -> Markup:
    try:
        return part()
    except ElroiError as error:
        return components.problem_html(error)
