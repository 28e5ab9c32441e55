"""The difference between two texts of a squad, line by line."""

import streamlit as st

from elroi.markup import escape
from elroi.squad.history import diff
from elroi.ui import parts

_TONES = {"+": "el-good", "-": "el-bad", "@": "el-muted"}
_MOST_LINES = 3000


def show_diff(old: str, new: str, old_name: str, new_name: str) -> None:
    if old == new:
        parts.notice("The two texts are the same.")
        return
    lines = diff(old, new, old_name, new_name).split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"@@ and {len(lines) - _MOST_LINES:,} more lines @@"]
    rows = (f'<div class="{_TONES.get(line[:1], "")}">{escape(line)}</div>' for line in lines)
    st.html(f'<div class="sq-diff">{"".join(rows)}</div>')
