"""The squad that the Evals page is about, as every tab and search is given it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from elroi.render import elements
from elroi.squad.cases import Case, Columns, find_cases_file, read_cases
from elroi.squad.library.lookup import Entry
from elroi.squad.schema import Squad
from elroi.text import excerpt
from elroi.ui import components, pickers, session, visitors


@dataclass(frozen=True)
class Subject:
    entry: Entry
    squad: Squad
    columns: Columns = field(default_factory=Columns)
    """How the file's columns were read, once `cases` has been asked for."""

    @cached_property
    def cases_file(self) -> Path | None:
        return find_cases_file(self.entry.path)

    @cached_property
    def cases(self) -> list[Case]:
        """The squad's cases as they are on disk now. Raises `InputError` for a file that cannot be read."""
        return read_cases(self.cases_file, allow_empty=True, columns=self.columns) if self.cases_file else []

    def ask_for_values(self) -> dict[str, str]:
        """Draw a field for each of the squad's placeholders, and return the values, which all tabs share."""
        key = f"evals.variable.{self.squad.id}"
        return pickers.placeholder_values(self.squad, lambda name: f"{key}.{name}", persist_state="session")

    def say_what_was_read(self) -> None:
        """Draw which columns of the file of cases were read as what, as a warning where there is a doubt."""
        if self.cases and self.cases_file and not self.columns.is_plain:
            said = f"{self.cases_file.name}: {self.columns.summary()}"
            components.html(elements.notice(said, "warn") if self.columns.doubts else elements.note(said))


def choose_subject() -> Subject | None:
    """Draw the page's heading with the menu of squads. Return None, after saying why, where none can be used."""
    row = st.container(horizontal=True, vertical_alignment="center")
    is_owner = visitors.may("owner")
    more = "how each version does on them, and what people say" if is_owner else "and what each one expects"
    with row:
        components.heading("Evals", f"A squad's cases, {more}.")
    return squad_menu(row, key="evals.squad", label_visibility="collapsed")


def squad_menu(place: DeltaGenerator, **look: Any) -> Subject | None:
    """Draw in `place` the menu whose choice is `?squad=`. Return None, after saying why, where it cannot be used."""
    if asked := st.query_params.get("squad"):
        session.choose_squad(asked)
    with place:
        entry = pickers.squad_picker(on_change=_to_address, width=340, **look)
    if entry is None:
        components.empty_state("There is no squad yet", "Make one on the Squads page.", icon="groups")
    elif asked and asked != entry.id:
        components.notice(f"There is no squad {excerpt(asked)}. It may have been deleted.", "warn")
    elif entry.squad is None:
        components.problem("\n".join(["This squad cannot be loaded.", *map(str, entry.problems[:5])]))
    else:
        return Subject(entry, entry.squad)
    return None


def _to_address() -> None:
    view = {"view": st.query_params["view"]} if "view" in st.query_params else {}
    st.query_params.from_dict({"squad": session.chosen_squad() or ""} | view)
