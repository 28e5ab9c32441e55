"""The Playground's conversation: the run in the URL is its latest turn, and a prompt starts the next."""

from dataclasses import dataclass, field

import streamlit as st

from elroi.errors import ElroiError, NotFoundError
from elroi.render import elements, markdown
from elroi.render.html import Markup, join, tag
from elroi.service import runs
from elroi.service.history import RunFilter, list_runs
from elroi.text import excerpt
from elroi.trace.spec import Turn
from elroi.trace.trace import Trace
from elroi.ui import actions, components, key_offer, paperclip, session, visitors
from elroi.ui.playground.toolbar import Choices, restore
from elroi.ui.run import address
from elroi.ui.run_choices import RunChoices

_PROMPT = "playground.prompt"


@dataclass
class _Thread:
    """The conversation's state, in one object so that no prompt is lost or sent twice.

    Any use of `st` can end the script for a click that came meanwhile; a change to this object cannot.
    """

    run_id: str | None = None
    squad_id: str | None = None
    waiting: list[tuple[str, paperclip.Tray]] = field(default_factory=list)
    problem: str = ""


def _thread() -> _Thread:
    thread: _Thread = st.session_state.setdefault("playground.thread", _Thread())
    return thread


def attach() -> Trace | None:
    """The run that `?run=` names. Coming back from another page, which clears the URL, finds it again."""
    thread = _thread()
    if squad_id := st.query_params.pop("squad", None):
        session.choose_squad(squad_id)
        if not any(entry.id == squad_id for entry in session.library().entries()):
            thread.problem = f"There is no squad {excerpt(squad_id, 40)} here. It may have been deleted."
    if "run" not in st.query_params and thread.run_id and thread.squad_id == session.chosen_squad():
        st.query_params["run"] = thread.run_id
    run_id = st.query_params.get("run")
    if not run_id:
        return None
    try:
        trace = session.run(run_id)
    except NotFoundError:
        start_anew()
        if run_id != thread.run_id:
            _thread().problem = f"There is no run {excerpt(run_id, 40)} here. It may have been deleted."
        return None
    if trace.run_id != thread.run_id and (squad := session.squad_or_none(trace.squad.id)):
        restore(squad, RunChoices.of(trace.spec))
    thread.run_id, thread.squad_id = trace.run_id, trace.squad.id
    session.choose_squad(trace.squad.id)
    return trace


def start_anew() -> None:
    st.query_params.clear()
    st.session_state["playground.thread"] = _Thread()


def send(prompt: str) -> None:
    """Queue a prompt until the run before it has ended, since a follow-up needs that answer."""
    _thread().waiting.append((prompt, paperclip.take(_PROMPT)))


def start_next(choices: Choices, latest: Trace | None) -> None:
    thread, squad = _thread(), choices.entry and choices.entry.squad
    if not thread.waiting or not squad or (latest and (latest.live or latest.status == "paused")):
        return
    actions.finish_first()
    try:
        handle = runs.start(
            squad,
            thread.waiting[0][0],
            files=thread.waiting[0][1].attached,
            models=choices.models,
            variables=choices.variables,
            after=latest.run_id if latest and latest.squad.id == squad.id else None,
            origin="app",
            tenant=visitors.tenant(),
            keys=session.keys(),
            **choices.options,
        )
    except ElroiError as error:
        _take_back()
        thread.problem = str(error)
    else:
        thread.waiting = thread.waiting[1:]
        st.query_params.from_dict({"run": handle.id})
        thread.run_id, thread.squad_id = handle.id, squad.id
        st.rerun()


def prompt_box(choices: Choices, latest: Trace | None) -> None:
    entry, thread = choices.entry, _thread()
    following = entry and latest and latest.squad.id == entry.id
    hint = "Ask a follow-up…" if following else f"Ask {excerpt(entry.name, 60)}…" if entry else "No squad"
    # Placed here by hand, the box does not make Streamlit scroll the page as the run grows.
    with st.bottom:
        with st.container():
            if thread.problem:
                components.problem(thread.problem)
                thread.problem = ""
            paperclip.waiting_files(_PROMPT)
            if thread.waiting:
                _waiting_prompts(thread)
            if following and latest and not latest.live and latest.status not in ("accepted", "paused"):
                components.note("This run has no accepted answer, so a follow-up will not see it.")
            if (cleared := key_offer.offer(_PROMPT)) is not None:
                send(cleared)
                st.rerun()
        paperclip.prompt_box(hint, _PROMPT, send, disabled=not (entry and entry.squad))


def _waiting_prompts(thread: _Thread) -> None:
    said = (
        " · ".join(filter(None, (excerpt(prompt, 140), *(name for name, _ in tray.uploads))))
        for prompt, tray in thread.waiting
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        components.html(elements.notice("\n".join(said), title="Goes when this run ends:"))
        actions.button("Take it back", key="playground.take_back", by="anyone", on_click=_take_back)


def _take_back() -> None:
    thread = _thread()
    waiting, thread.waiting = thread.waiting, []
    st.session_state[_PROMPT] = "\n\n".join(prompt for prompt, _ in waiting)
    if uploads := [upload for _, tray in waiting for upload in tray.uploads]:
        paperclip.tray(_PROMPT).add(uploads)


def _link_to_latest(trace: Trace) -> None:
    talk = trace.spec.conversation
    wanted = RunFilter(thread_id=talk.thread if talk else trace.run_id, tenant=trace.spec.tenant)
    for latest in list_runs(visitors.listed(wanted), 1, 0):
        if (
            latest.id != trace.run_id
            and latest.parent_id != trace.run_id
            and latest.created_at > trace.created_at
        ):
            note = elements.muted(f"This conversation went on: {excerpt(latest.prompt, 80)}")
            link = elements.button("Go to the latest turn", f"run:{latest.id}")
            address.clickable(tag("div.el-row", note, link), key="latest")


def earlier_turns(trace: Trace) -> None:
    """Draw the rest of the conversation: the turns that this run saw, and a link to the latest."""
    _link_to_latest(trace)
    conversation = trace.spec.conversation
    if conversation and conversation.previous not in ("", *(turn.run_id for turn in conversation.turns)):
        components.note("The turn before this one had no accepted answer, so the squad did not see it.")
    if conversation is None or not conversation.turns:
        return
    turns = join(map(_turn_html, conversation.turns))
    trimmed = ""
    if conversation.omitted:
        trimmed = elements.note(f"Older turns are left out: the squad sees {conversation.rule}.")
    address.clickable(join(trimmed, tag("div.el-turns", turns, aria_label="Earlier turns")), key="turns")


def _turn_html(turn: Turn) -> Markup:
    request, gist = excerpt(turn.request, 160), markdown.unmarked(excerpt(turn.answer, 240))
    summary = tag("summary", elements.icon("chevron_right"), tag("b", request), tag("small", gist))
    link = elements.button("Open", turn.run_id and f"run:{turn.run_id}")
    return tag("div", tag("details", summary, elements.prose(turn.answer)), link, data_key=turn.run_id)
