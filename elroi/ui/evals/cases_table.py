"""A squad's cases in a table that can be edited, and filled from a file."""

import json
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import streamlit as st

from elroi.errors import InputError
from elroi.render import elements
from elroi.squad.cases import CASE_SUFFIXES, Case, find_cases_file, parse_cases, read_cases, write_cases
from elroi.squad.library.files import locked
from elroi.squad.library.lookup import Entry
from elroi.text import units
from elroi.ui import access, actions, components
from elroi.ui.case_columns import uploaded_cases
from elroi.ui.evals.subject import Subject
from elroi.yamlio.writer import to_yaml

Row = dict[str, str]

_MOST_UNSCROLLED = 15
_COLUMNS: dict[str, tuple[int, str]] = {
    "name": (170, "What reports call the case."),
    "prompt": (400, "What the squad is asked."),
    "expected": (280, "A good answer. Only the judge sees it."),
    "criteria": (205, "What the judge should look for in this case."),
    "checks": (
        205,
        "Such as `contains: 2014`. The others are not_contains, regex, max_words and json_schema.",
    ),
    "tool_results": (205, "Such as `refund: Refunded.`, which answers in that tool's place."),
    "tags": (130, "Labels to choose cases by, with commas between them."),
    "history": (205, "Earlier turns, such as `- {user: Hello., assistant: Hi.}`, one a line."),
    "files": (170, "Images and documents in the folder of the cases, one a line, such as `receipt.png`."),
}


@dataclass
class _Draft:
    """The cases being edited. They outlive the table, which forgets its edits whenever it is out of view."""

    saved: list[Row]
    shown: list[Row]
    edited: list[Row]
    key: str = "evals.cases.unseen"

    def show(self, rows: list[Row]) -> None:
        self.shown, self.edited, self.key = rows, rows, f"evals.cases.table.{uuid4().hex}"


def draw(subject: Subject) -> None:
    import pandas as pd

    entry = subject.entry
    on_disk, name = _rows(subject.cases), f"evals.cases.draft.{entry.key}"
    draft: _Draft | None = st.session_state.get(name)
    if draft is None or (
        draft.saved != on_disk and _filled(draft.edited) == draft.saved and not _has_edits(draft)
    ):
        draft = st.session_state[name] = _Draft(on_disk, on_disk, on_disk)
    if draft.key not in st.session_state:
        draft.show(draft.edited)
    if not access.view_only():
        st.caption(
            "Double-click a cell or press Enter to edit it, and click the last line to add a case. "
            "Only a prompt is needed. Esc, then Tab, leaves the table."
        )
    # As first drawn, since a table whose columns change forgets its edits.
    used = [column for column in _COLUMNS if column == "prompt" or any(row[column] for row in draft.shown)]
    unused = [column for column in _COLUMNS if column not in used and not access.view_only()]
    table = st.data_editor(
        pd.DataFrame(draft.shown, columns=list(_COLUMNS), dtype="string"),
        column_config={
            column: st.column_config.TextColumn(
                column.replace("_", " ").capitalize(), width=width, help=tip, default=""
            )
            for column, (width, tip) in _COLUMNS.items()
        },
        column_order=[*used, *unused],
        height="content" if len(draft.shown) <= _MOST_UNSCROLLED else "auto",
        num_rows="fixed" if access.view_only() else "dynamic",
        disabled=access.view_only(),
        hide_index=True,
        placeholder="",
        key=draft.key,
    )
    with st.container():
        subject.say_what_was_read()
    if access.view_only():
        return
    draft.edited = [{str(k): v for k, v in row.items()} for row in table.fillna("").to_dict("records")]
    changed = _filled(draft.edited) != draft.saved
    with st.container(horizontal=True, vertical_alignment="center"):
        # Never disabled: a cell that is still being typed in reaches the script only with the click.
        save = actions.button(
            "Save the cases",
            type="primary",
            icon=":material/save:",
            key="evals.cases.save",
            state=entry.key,
        )
        if changed and actions.button("Discard the changes", key="evals.cases.discard", state=entry.key):
            del st.session_state[name]
            st.rerun()
        count = units.plural(len(_filled(draft.edited)), "case")
        components.row(
            elements.badge(f"{count}, not saved", "warn", "edit")
            if changed
            else elements.badge(f"{count}, saved")
        )
    if save and changed:
        _save(entry, draft)
        del st.session_state[name]
        st.rerun()
    _upload(draft)


def _read(entry: Entry) -> list[Row]:
    file = find_cases_file(entry.path)
    return _rows(read_cases(file, allow_empty=True) if file else [])


def _rows(cases: list[Case]) -> list[Row]:
    def checks(case: Case) -> str:
        items: list[Any] = [check.model_dump(exclude_none=True) for check in case.checks]
        return to_yaml(items[0] if len(items) == 1 else items).strip() if items else ""

    def row(case: Case) -> Row:
        results = to_yaml(case.tool_results).strip() if case.tool_results else ""
        history = to_yaml([turn.model_dump() for turn in case.history]).strip() if case.history else ""
        tags = ", ".join(case.tags)
        written = {"checks": checks(case), "tool_results": results, "tags": tags, "history": history}
        written["files"] = "\n".join(case.files)
        return {column: written.get(column, getattr(case, column)) for column in _COLUMNS}

    return list(map(row, cases))


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(text.strip() for text in row.values())]


def _has_edits(draft: _Draft) -> bool:
    """Whether the table has edits, counting those that arrived with this very rerun."""
    return any(st.session_state.get(draft.key, {}).values())


def _save(entry: Entry, draft: _Draft) -> None:
    # Read as a file would be, so that the table is held to the same rules, in the same words.
    data = json.dumps(_filled(draft.edited)).encode()
    try:
        cases = parse_cases(data, "table.json", allow_empty=True)
    except InputError as error:
        raise InputError(str(error).replace("table.json", "The table", 1)) from None
    for number, (row, case) in enumerate(zip(_filled(draft.edited), cases, strict=False), 1):
        if row.get("tool_results", "").strip() and not case.tool_results:
            raise InputError(f"The tool results of case {number} name no tool. Write `TOOL: its result`.")
        if row.get("history", "").strip() and not case.history:
            raise InputError(f"The history of case {number} has no turn. Write `user:` and `assistant:`.")
        if row.get("files", "").strip() and not case.files:
            raise InputError(f"The files of case {number} name no file. Write a name such as receipt.png.")
    with locked(entry.path.resolve()):
        if _read(entry) != draft.saved:
            raise InputError(
                "The file of cases has changed since you began, so nothing was saved. "
                "Copy what you want to keep, then discard the changes to see the file as it is."
            )
        write_cases(find_cases_file(entry.path) or entry.path / "cases.yaml", cases)


def _upload(draft: _Draft) -> None:
    uploaded = st.file_uploader(
        "Add cases from a file", type=list(CASE_SUFFIXES), max_upload_size=20, key=f"{draft.key}.upload"
    )
    if uploaded is None:
        return
    rows = _rows(uploaded_cases(uploaded.getvalue(), uploaded.name, key="evals.cases.columns"))
    if not rows:
        return
    with st.container(horizontal=True):
        add = actions.button(
            f"Add {units.plural(len(rows), 'case')} to the table",
            key="evals.cases.add",
            state=uploaded.file_id,
            type="primary",
        )
        if (
            actions.button("Replace the table with them", key="evals.cases.replace", state=uploaded.file_id)
            or add
        ):
            draft.show([*_filled(draft.edited), *rows] if add else rows)
            st.rerun()
