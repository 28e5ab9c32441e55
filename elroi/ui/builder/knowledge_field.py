"""The documents of an agent, or of the whole squad: dropping files, what was read from each, and a search."""

import streamlit as st

from elroi.documents.collection import Collection, Document
from elroi.documents.passages import Passage
from elroi.errors import ElroiError
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.render.palette import JUDGE, TONES
from elroi.service.documents import add_upload, collection_of
from elroi.squad import form_edits, knowledge
from elroi.squad.schema import Agent, Squad
from elroi.text import units
from elroi.ui import actions, components, pickers
from elroi.ui.builder.workbench import Workbench

_MOST_FILES = 30
_SHOWN_CHARACTERS = 4000


def knowledge_field(bench: Workbench, squad: Squad, agent: Agent | None = None) -> None:
    """Draw an agent's documents or, without one, those that every agent has."""
    key = bench.key(f"knowledge.{agent.id if agent else ''}")
    entries = (agent or squad).knowledge
    # An agent with none of its own stands for what the whole squad has.
    reader = agent or Agent(id="", name="")

    def set_entries(chosen: list[str]) -> None:
        if agent:
            bench.change(form_edits.set_agent_field, agent.id, "knowledge", chosen)
        else:
            bench.change(form_edits.set_field, ("knowledge",), chosen)

    def take_uploads(uploader: str) -> None:
        said, added = [], []
        for upload in st.session_state.get(uploader) or ():
            try:
                found = add_upload(
                    bench.entry.path, upload.name, upload.getvalue(), knowledge.documents_of(squad, reader)
                )
            except ElroiError as error:
                said.append((str(error), True))
                continue
            added.append(found.name)
            if found.replaced:
                said.append(
                    (f"{found.name} was replaced. The earlier file is kept as {found.replaced}.", False)
                )
        known = knowledge.entries_of(squad, reader)
        if new := [name for name in added if not any(knowledge.covers(entry, name) for entry in known)]:
            set_entries(list(dict.fromkeys([*entries, *new])))
        # A new key gives an empty uploader.
        st.session_state[f"{key}.drops"] = drops + 1, said

    drops, said = st.session_state.get(f"{key}.drops", (0, []))
    without = "Only the squad's" if agent and squad.knowledge else "None"
    with st.container(border=True, gap="small"):
        pickers.several(
            "Documents" if agent else "Documents for every agent",
            list(dict.fromkeys([*entries, *knowledge.entries_of(squad)])),
            key=f"{key}.entries",
            value=entries,
            on_change=set_entries,
            by="owner",
            placeholder=f"{without}. Drop files below, or type the name of a file or folder of the squad.",
            accept_new_options=True,
        )
        st.file_uploader(
            "Drop Markdown, text, PDF, DOCX, HTML or CSV files",
            accept_multiple_files=True,
            key=f"{key}.upload.{drops}",
            on_change=actions.callback(take_uploads),
            args=(f"{key}.upload.{drops}",),
        )
        for message, is_refusal in said:
            components.notice(message, "warn" if is_refusal else "neutral", "Not added." * is_refusal)
        if knowledge.entries_of(squad, reader):
            collection = collection_of(squad, reader)
            _what_was_read(squad, reader, collection)
            if collection.passages:
                _search(collection, f"{key}.query")


def _what_was_read(squad: Squad, agent: Agent, collection: Collection) -> None:
    entries = knowledge.entries_of(squad, agent)
    for message in (
        knowledge.find(squad.folder, entries).warnings(entries)[:_MOST_FILES] if squad.folder else ()
    ):
        components.notice(message, "warn")
    documents = sorted(collection.documents, key=lambda document: not document.problem)
    components.html(tag("div.sq-documents", map(_document, documents[:_MOST_FILES])))
    if len(documents) > _MOST_FILES:
        components.note(f"And {units.plural(len(documents) - _MOST_FILES, 'more file')}.")


def _document(document: Document) -> Markup:
    facts = [units.plural(document.pages, "page")] if document.pages else []
    facts += [units.plural(document.characters, "character"), units.plural(len(document.passages), "passage")]
    shown: list[Markup] = []
    room = _SHOWN_CHARACTERS
    for passage in document.passages:
        if room < 0:
            shown.append(
                elements.note(f"And {units.plural(len(document.passages) - len(shown), 'more passage')}.")
            )
            break
        shown.append(
            tag("div.sq-passage", tag("small", f"Page {passage.page}") if passage.page else "", passage.text)
        )
        room -= len(passage.text)
    return elements.fold(
        document.file,
        " · ".join(facts) if document.passages else "not read",
        TONES["warn"] if document.problem else JUDGE,
        elements.notice(document.problem, "warn") if document.problem else "",
        tag("div.sq-passages", shown, tabindex=0) if shown else "",
        open=bool(document.problem),
    )


def _search(collection: Collection, key: str) -> None:
    query = st.text_input(
        "Try a search", key=key, placeholder="A question, or a few words", icon=":material/search:"
    )
    if collection.is_small:
        components.note("These documents are small enough to be given whole, whatever the request.")
    if not query.strip():
        return
    if found := collection.search(query):
        components.html(tag("div.sq-documents.sq-found", (_found(*each) for each in enumerate(found, 1))))
    else:
        components.notice("No passage holds these words. Try others, in the documents' language.")


def _found(number: int, passage: Passage) -> Markup:
    text = tag("div.sq-passages", tag("div.sq-passage", passage.text), tabindex=0)
    return elements.fold(f"{number}. {passage.label}", "", JUDGE, text, open=number == 1)
