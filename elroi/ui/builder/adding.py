"""The ways to a new squad: describe it, take a template, upload files, or bring a deleted one back."""

import streamlit as st

from elroi.service.background import submit
from elroi.service.drafting import Drafted, draft_squad
from elroi.squad.library import archive, trash
from elroi.squad.library.lookup import Library
from elroi.squad.templates import templates
from elroi.text import units
from elroi.ui import actions, components, key_offer, pickers, session
from elroi.ui.builder.review import review
from elroi.ui.builder.selection import open_squad

_ADDING, _DRAFTED, _UPLOADED = "builder.adding", "builder.drafted", "builder.uploaded"


def new_squad_button(library: Library) -> None:
    if actions.button("New squad", icon=":material/add:", key="builder.new"):
        actions.open_dialog(_ADDING, library)
    actions.dialog(_ADDING, "New squad", _ways, width="large")


def _ways(library: Library) -> None:
    ways = {"Describe it": _describe, "Template": _template, "Import": _upload, "Deleted": _deleted}
    first = "Template" if session.models().simulated else "Describe it"
    way = pickers.switch("Start from", list(ways), key="builder.way", default=first)
    ways[way](library)


def _describe(library: Library) -> None:
    models = session.models()
    if models.simulated:
        components.notice(
            "Drafting needs a model, and no provider is configured. Set a key in Settings, or take a template."
        )
        _template(library)
        return
    with st.form("builder.describe", border=False):
        hint = "A team that turns customer interviews into a one-page product brief"
        idea = st.text_area("Describe your squad", placeholder=hint, height=80, key="builder.idea")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            model = pickers.model_picker("Drafted by", key="builder.drafter", placeholder="strong", width=260)
            is_asked = actions.submit("Draft it", key="builder.draft_it", icon=":material/auto_awesome:")
    if (cleared := key_offer.cleared(idea if is_asked else None, "builder.idea")) is not None:
        with st.spinner("Drafting…", show_time=True):
            models.warm([model or "strong"])
            st.session_state[_DRAFTED] = submit(draft_squad(cleared, models, model or "strong")).result()
    drafted: Drafted | None = st.session_state.get(_DRAFTED)
    if drafted:
        tokens = units.tokens(drafted.tokens, drafted.tokens_estimated)
        st.caption(
            f"Drafted by {components.label(drafted.model)}, with {tokens} tokens. Read it before you rely on it."
        )
        review(library, drafted.candidate)


def _template(library: Library) -> None:
    offered = {template.name: template for template in templates()}
    chosen = pickers.select(
        "Template",
        list(offered),
        kind="radio",
        horizontal=True,
        key="builder.template",
        label_visibility="collapsed",
    )
    review(library, offered[chosen])


def _upload(library: Library) -> None:
    files = st.file_uploader(
        "A squad.yaml, Markdown agents, CrewAI's agents.yaml and tasks.yaml, or a zip of a squad's folder (AIOS too)",
        ["yaml", "yml", "md", "json", "zip"],
        accept_multiple_files=True,
        key="builder.upload",
        max_upload_size=50,
    )
    if not files:
        return
    ids = [file.file_id for file in files]
    if st.session_state.get(_UPLOADED, [None])[0] != ids:
        given = [(file.name, file.getvalue()) for file in files]
        st.session_state[_UPLOADED] = ids, archive.read_upload(library, given)
    found: list[archive.Candidate] = st.session_state[_UPLOADED][1]
    index = 0
    if len(found) > 1:
        names = {number: f"{number + 1}. {each.name}" for number, each in enumerate(found)}
        index = pickers.select(f"The upload holds {len(found)} squads", names, key="builder.uploaded_squad")
    review(library, found[index])


def _deleted(library: Library) -> None:
    deleted_squads = trash.deleted_squads(library)
    if not deleted_squads:
        components.empty_state(
            "Nothing has been deleted", "A deleted squad waits here until you want it back.", "delete"
        )
    for deleted in deleted_squads[:50]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(
                f"{deleted.name} ({deleted.key}), deleted {deleted.deleted_at:%d %b %Y, %H:%M}",
                width="stretch",
            )
            if actions.button("Bring back", key=f"builder.undelete.{deleted.ticket}"):
                open_squad(trash.undelete(library, deleted))
