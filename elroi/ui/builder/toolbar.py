"""The top of the page: which squad, the state of its draft, and what can be done with it."""

import streamlit as st

from elroi.render import elements
from elroi.render.html import tag
from elroi.squad.library import archive, saving, trash
from elroi.squad.library.lookup import Library
from elroi.squad.validation.validate import Inspection
from elroi.ui import access, actions, components, links, pickers, session
from elroi.ui.builder import adding
from elroi.ui.builder.selection import follow_address, note_address, open_squad
from elroi.ui.builder.versions import show_diff
from elroi.ui.builder.workbench import Workbench, close_workbench, open_workbench

_DELETED = "builder.deleted"
_FORMATS = {"aios": "AIOS", "markdown": "Markdown agents", "crewai": "CrewAI"}


def toolbar() -> tuple[Workbench, Inspection] | None:
    """Draw the bar, and return the open squad. None where there is no squad yet."""
    components.style("builder/assets/builder.css")
    library = session.library()
    bar = st.container(horizontal=True, vertical_alignment="center", key="builder-bar")
    # Notices come and go inside one container: were the editor to change places, it would lose the cursor.
    notices = st.container(key="builder-notices")
    with notices:
        follow_address(library)
        _undo_notice(library)
    with bar:
        entry = pickers.squad_picker(key="builder.squad", label_visibility="collapsed", width=320)
        note_address(entry)
        if entry is None:
            adding.new_squad_button(library)
            return None
        bench = open_workbench(library, entry)
        found = bench.inspect()
        _draft_controls(bench, found)
        _squad_controls(bench)
        adding.new_squad_button(library)
    with notices:
        _notices(bench)
    return bench, found


def _draft_controls(bench: Workbench, found: Inspection) -> None:
    # Never disabled: the click may come before the server has heard of the typing.
    if bench.can_edit and actions.button(
        "Save", type="primary", icon=":material/save:", key="builder.save", state=bench.entry.key
    ):
        bench.save()
        st.rerun()
    badges = [elements.badge("View-only", symbol="lock")] if access.view_only() else []
    if bench.entry.format in _FORMATS:
        badges.append(elements.badge(_FORMATS[bench.entry.format], "accent", "input"))
    elif bench.refusals:
        badges.append(elements.badge("A change was refused", "bad", "error"))
    elif bench.can_edit:
        draft = elements.badge("Unsaved draft", "warn", "edit")
        badges.append(draft if bench.draft else elements.badge(bench.news or "Saved", "good", "check"))
    if found.squad is None:
        badges.append(elements.badge("Has errors", "bad", "error"))
    components.html(tag("div.el-row", badges), width="content")
    if bench.can_edit and actions.button(
        "Discard",
        type="tertiary",
        help="Go back to the saved file. History keeps the draft.",
        disabled=not (bench.draft or bench.refusals),
        key="builder.discard",
        state=bench.entry.key,
    ):
        bench.discard()
        st.rerun()
    st.space("stretch")


def _squad_controls(bench: Workbench) -> None:
    library, entry = bench.library, bench.entry
    if actions.button(
        "Run",
        help="Open the saved squad in the Playground",
        icon=":material/play_arrow:",
        disabled=not entry.squad,
        key="builder.play",
        by="anyone",
    ):
        session.choose_squad(entry.id)
        links.go("playground")
    if access.view_only():
        return
    with st.popover("Export", icon=":material/download:"):
        if bench.source is not None:
            name = "squad.yaml, as drafted" if bench.draft else "squad.yaml"
            actions.download(
                name,
                bench.text,
                key="builder.yaml",
                file_name=f"{entry.id}.yaml",
                mime="application/yaml",
                type="tertiary",
            )
        actions.download(
            "The saved folder, as a zip",
            lambda: archive.as_zip(library, entry),
            key="builder.zip",
            file_name=f"{entry.id}.zip",
            mime="application/zip",
            type="tertiary",
        )
    if actions.button("Duplicate", icon=":material/content_copy:", key="builder.duplicate", state=entry.key):
        with bench.acting():
            open_squad(saving.duplicate(library, entry.key, f"{entry.name} copy"))
    if actions.button("Delete", icon=":material/delete:", key="builder.delete", state=entry.key):
        with bench.acting():
            st.session_state[_DELETED] = trash.delete(library, entry.key)
            close_workbench(bench)
            st.query_params.pop("squad", None)
            st.rerun()


def _undo_notice(library: Library) -> None:
    deleted: trash.Deleted | None = st.session_state.get(_DELETED)
    if deleted not in trash.deleted_squads(library) or deleted is None:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        components.notice(f"“{deleted.name}” was deleted. It stays under New squad, Deleted.")
        if actions.button("Undo", icon=":material/undo:", key="builder.undo", state=deleted.ticket):
            open_squad(trash.undelete(library, deleted))
        actions.button(
            "Dismiss",
            key="builder.dismiss",
            type="tertiary",
            on_click=st.session_state.pop,
            args=(_DELETED, None),
        )


def _notices(bench: Workbench) -> None:
    for refusal in bench.refusals:
        components.problem(refusal)
    if bench.complaint:
        components.problem(bench.complaint)
    if bench.in_conflict and bench.source is not None:
        words = "Nothing is overwritten until you choose. Whichever you leave stays in History."
        components.notice(words, "warn", "The file changed on disk while you were editing.")
        with st.container(horizontal=True):
            if actions.button("Save my draft over it", key="builder.overwrite", state=bench.source):
                bench.save(overwrite=True)
                st.rerun()
            if actions.button("Take the file on disk", key="builder.take", state=bench.source):
                bench.discard()
                st.rerun()
            with st.popover("See the difference"):
                show_diff(bench.source, bench.text, "on disk", "your draft")
