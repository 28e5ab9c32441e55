"""What Present shows. The URL names it, so a reload or a shared link finds it again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import streamlit as st

from elroi.errors import ElroiError, InputError, NotFoundError
from elroi.service import runs
from elroi.service.attachments import Attached, own_files
from elroi.service.control import RunHandle
from elroi.service.conversations import following
from elroi.service.history import playlist
from elroi.service.resuming import resume, why_not_resumable
from elroi.squad.schema import Squad
from elroi.text import fold
from elroi.trace.abilities import require
from elroi.trace.trace import Trace
from elroi.ui import session, visitors
from elroi.ui.present.labels import Language
from elroi.ui.present.player import Player
from elroi.ui.run_choices import RunChoices


@dataclass(frozen=True)
class Submission:
    prompt: str
    after: Trace | None = None
    files: Attached = field(default_factory=Attached)

    @property
    def earlier(self) -> list[str]:
        return [turn.request for turn in following(self.after).turns] if self.after else []


@dataclass
class State:
    """What a session remembers beside the URL."""

    started: str | None = None
    """A run that has yet to reach the URL."""
    refused: tuple[Submission, str] | None = None
    """A request that could not start, and why."""
    focus: str | None = None
    player: Player | None = None
    choices: RunChoices = field(default_factory=RunChoices)
    """What the next question is asked with."""
    slow: tuple[str, str | None] | None = None
    """A run that a provider has kept waiting, and the recording that is offered in its place."""


@dataclass(frozen=True)
class Presentation:
    say: Language
    state: State
    squad: Squad | None
    """As it is saved now, or else as the run had it."""
    trace: Trace | None
    player: Player | None
    missing: str
    """Why the squad or the run that the URL names cannot be shown."""


def attach() -> Presentation:
    state: State = st.session_state.setdefault("present.state", State())
    if state.started:
        go(run=state.started)
    say = Language.of(st.query_params.get("lang") or st.context.locale)
    squad: Squad | None
    trace, missing = None, ""
    try:
        trace = session.run(st.query_params["run"]) if st.query_params.get("run") else None
    except NotFoundError as error:
        missing = str(error)
    try:
        squad = _saved_squad(trace.squad.id if trace else st.query_params.get("squad"))
    except InputError as error:
        squad, missing = trace.squad if trace else None, "" if trace else str(error)
    if squad and st.query_params.get("squad") != squad.id:
        st.query_params["squad"] = squad.id
    if trace and trace.live:
        st.query_params.pop("replay", None)
    replaying = st.query_params.get("replay", "0") != "0"
    player = _player(state, trace) if trace and replaying else None
    choices = RunChoices.in_address(st.query_params.to_dict())
    # A recording may have been made with another model than the one that the demo is set to.
    if trace and not player and not choices.params():
        choices = RunChoices.of(trace.spec)
    state.choices = choices.usable(squad) if squad else choices
    return Presentation(say, state, squad, trace, player, missing)


def go(**params: str) -> None:
    """Show something else, with the same choices: a run, a replay, or else the squad's opening screen."""
    kept = {name: st.query_params[name] for name in ("squad", "lang") if name in st.query_params}
    state: State = st.session_state["present.state"]
    st.query_params.from_dict(kept | ({} if "squad" in params else state.choices.params()) | params)
    state.started = state.refused = state.focus = state.player = None


def ask(presentation: Presentation, request: Submission) -> None:
    """Start a run, with the models and the values that were chosen."""
    squad, choices = presentation.squad, presentation.state.choices
    if squad is None:
        return
    keys = session.keys()
    _launch(
        presentation.state,
        request,
        lambda: runs.start(
            _runnable(presentation, squad),
            request.prompt,
            files=request.files,
            models=choices.models,
            variables=choices.variables,
            after=request.after.run_id if request.after else None,
            origin="present",
            tenant=visitors.tenant(),
            keys=keys,
        ),
    )


def try_again(presentation: Presentation, trace: Trace) -> None:
    """Resume a run, or start afresh where every answer was rejected. No finished call is paid for twice."""
    keys, request = session.keys(), request_of(trace)
    if visitors.may(trace) and why_not_resumable(trace) is None:
        _launch(
            presentation.state, request, lambda: resume(trace.run_id, squad=presentation.squad, keys=keys)
        )
    else:
        squad = None if presentation.squad is trace.squad else presentation.squad
        _launch(
            presentation.state,
            request,
            lambda: runs.rerun(
                trace.run_id, squad=squad, origin="present", visitor=visitors.visitor(), keys=keys
            ),
        )


def request_of(trace: Trace) -> Submission:
    talk, before = trace.spec.conversation, None
    with suppress(NotFoundError):
        before = runs.load(talk.previous) if talk and talk.previous else None
    return Submission(trace.spec.prompt, before, own_files(trace))


def earlier_requests(trace: Trace) -> list[str]:
    return [turn.request for turn in trace.spec.conversation.turns] if trace.spec.conversation else []


def recording_of(presentation: Presentation) -> str | None:
    """Return a pinned run of the same questions, values and files as those on screen, case and punctuation aside."""
    squad, trace, refused = presentation.squad, presentation.trace, presentation.state.refused
    if squad and refused:
        request, values = refused[0], presentation.state.choices.variables
        asked, files = (*request.earlier, request.prompt), request.files
    elif squad and trace:
        asked, files = (*earlier_requests(trace), trace.spec.prompt), own_files(trace)
        values = trace.spec.variables
    else:
        return None
    wanted = [fold(text) or text for text in asked]
    for pin in reversed(playlist(squad.id)):
        if pin.status == "accepted":
            trace = runs.load(pin.run_id)
            questions = [fold(text) or text for text in (*earlier_requests(trace), trace.spec.prompt)]
            if (
                questions == wanted
                and own_files(trace).files == files.files
                and squad.variables | trace.spec.variables == squad.variables | values
            ):
                return pin.run_id
    return None


def _launch(state: State, request: Submission, start: Callable[[], RunHandle]) -> None:
    # A sent prompt and a click can arrive together. `actions` drops only a second click on a button.
    if state.started is None:
        try:
            state.started = start().id
        except ElroiError as error:
            state.refused = (request, str(error))


def _runnable(presentation: Presentation, squad: Squad) -> Squad:
    if presentation.trace and squad is presentation.trace.squad:
        require(presentation.trace, "run_again")
        if presentation.trace.spec.stripped:
            raise InputError("This run was imported without its personas, and its squad is not among yours.")
    return squad


def _saved_squad(squad_id: str | None) -> Squad:
    library = session.library()
    if chosen := squad_id or session.chosen_squad():
        return library.load(chosen)
    usable = [entry for entry in library.entries() if entry.squad]
    if usable and (squad := session.first_squad(usable, st.query_params.get("lang")).squad):
        return squad
    raise NotFoundError(f"There is no squad in {library.folder}. Create one on the Squads page.")


def _player(state: State, trace: Trace) -> Player:
    if state.player is None or (state.player.whole.run_id, state.player.whole.seq) != (
        trace.run_id,
        trace.seq,
    ):
        state.player = Player(runs.follow(trace.run_id).new_events())
        state.player.play()
    return state.player
