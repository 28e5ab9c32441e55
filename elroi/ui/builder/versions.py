"""A squad's history: each version with its runs' scores, the difference between any two, and restore."""

import streamlit as st

from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.service.history import scores_by_version
from elroi.squad.library import versions
from elroi.squad.library.files import digest
from elroi.squad.library.versions import Version, diff
from elroi.text import units
from elroi.ui import actions, components, pickers, visitors
from elroi.ui.builder.workbench import Workbench

_TONES = {"+": "el-good", "-": "el-bad", "@": "el-muted"}
_MOST_LINES = 3000
_MOST_ROWS = 200
_NOW = 0


def version_history(bench: Workbench) -> None:
    saved = {version.number: version for version in versions.versions_of(bench.entry.path)}
    if not saved:
        components.empty_state(
            "No versions yet", "Each save adds one, with the scores that its runs get.", "history"
        )
        return
    _table(bench, list(saved.values())[:_MOST_ROWS])

    def title(number: int) -> str:
        return "Now in the editor" if number == _NOW else f"Version {number}: {saved[number].note}"

    def text(number: int) -> str:
        return bench.text if number == _NOW else saved[number].text

    # A new version resets both, so that they always start on the latest change.
    key = bench.key(f"versions.{max(saved)}")
    first = next((number for number, each in saved.items() if each.digest != digest(bench.text)), None)
    titles = {number: title(number) for number in saved}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        old = pickers.select("From", titles, default=first, key=f"{key}.from")
        new = pickers.select("To", {_NOW: title(_NOW)} | titles, key=f"{key}.to")
        if actions.button(
            f"Restore version {old}", icon=":material/history:", key="builder.restore", state=(key, old)
        ):
            bench.restore(saved[old])
            st.rerun()
    show_diff(text(old), text(new), title(old), title(new))


def _table(bench: Workbench, saved: list[Version]) -> None:
    scores = scores_html(bench.entry.id)
    on_disk = digest(bench.source or "")
    current = next((v.number for v in saved if v.digest == on_disk and not v.is_draft), None)
    rows = []
    for version in saved:
        badge = elements.badge("Current", "good") if version.number == current else ""
        if version.version is None:
            badge += elements.badge("Has errors", "bad")
        runs = scores.get(version.version or "", elements.muted("No runs"))
        when = f"{version.saved_at.astimezone():%d %b, %H:%M}"
        rows.append([str(version.number), when, join(version.note, " ", badge), runs])
    table = elements.block_table(("Version", "When", "What", "Its runs"), rows)
    components.html(tag("div.sq-versions", table, tabindex=0))


def scores_html(squad_id: str) -> dict[str, Markup]:
    """A cell of the history table for each `Squad.version` that has runs."""
    cells: dict[str, Markup] = {}
    for simulated in (False, True):
        for version, scores in scores_by_version(
            squad_id, simulated=simulated, visitor=visitors.visitor()
        ).items():
            mean = units.score(scores.mean_score)
            words = f"{'' if scores.mean_score is None else 'Mean '}{mean}, {scores.accepted} of {scores.runs} accepted"
            label = elements.simulated(simulated)
            cells[version] = join(cells.get(version), tag("div.el-row", words, label))
    return cells


def show_diff(old: str, new: str, old_name: str, new_name: str) -> None:
    if old == new:
        components.notice("The two texts are the same.")
        return
    lines = diff(old, new, old_name, new_name).split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"@@ and {len(lines) - _MOST_LINES:,} more lines @@"]
    rows = (tag(f"div.{_TONES.get(line[:1], '')}", line) for line in lines)
    components.html(tag("div.sq-diff", rows, tabindex=0))
