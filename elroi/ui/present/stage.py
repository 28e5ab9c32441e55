"""The middle of the screen: the question, the picture, and beside it whatever there is to read or to click."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from elroi.engine.trace import Trace
from elroi.markup import escape
from elroi.service.signals import stop
from elroi.squad.schema import Squad
from elroi.squad.variables import fill_variables, unfilled
from elroi.store.database import open_database
from elroi.store.workers import is_stranded
from elroi.ui import live, parts, visit
from elroi.ui.present import show as shows
from elroi.ui.present.picture import picture_html
from elroi.ui.present.show import Request, Show
from elroi.ui.present.story import calm_html, question_html, story_html
from elroi.ui.run import source

_PAUSED_SECONDS = 2.0
_MOST_BUTTONS = 8


def opening(show: Show, squad: Squad) -> None:
    say, state = show.say, show.state
    filled = fill_variables(squad, state.variables)
    heading = f'<div class="pr-question pr-about"><h2>{escape(filled.description)}</h2></div>'
    with _beside(show, heading, filled, None), st.container(key="pr-choices", gap="xsmall"):
        if show.missing:
            parts.notice(say("no_run"))
        for name in unfilled(squad):
            _ask_for(show, name)
        st.html(f'<h3 class="pr-title">{say("examples" if squad.examples else "no_examples")}</h3>')
        for index, example in enumerate(filled.examples[:_MOST_BUTTONS]):
            _choice(example, f"present.example.{index}", "chat_bubble", shows.ask, show, Request(example))
        if pins := shows.pins_of(squad):
            st.html(f'<h3 class="pr-title">{say("playlist")}</h3>')
        for pin in pins:
            _choice(
                pin.prompt, f"present.pin.{pin.run_id}", "play_circle", shows.go, run=pin.run_id, replay="1"
            )


def no_squad(show: Show) -> None:
    with st.container(key="pr-lost", gap="xsmall"):
        st.html(calm_html(show.say("no_squad"), (show.say("details"), show.missing)))
        for entry in [entry for entry in visit.library().entries() if entry.squad][:_MOST_BUTTONS]:
            _choice(entry.name, f"present.squad.{entry.key}", "groups", shows.go, squad=entry.id)


def refusal(show: Show, squad: Squad, request: Request, reason: str) -> None:
    say = show.say
    with _beside(show, question_html(request.prompt, request.earlier, say), squad, None):
        st.html(calm_html(say("cannot_start"), (say("details"), reason)))
        _ways_on(show, say("again"), lambda: shows.ask(show, request), request.prompt, request.earlier)


def live_run(show: Show, first: Trace) -> None:
    """A new status redraws the page, which is what ends the timer."""
    run_id, status = first.run_id, first.status

    def tick() -> None:
        trace = source.trace(run_id)
        if trace.status != status:
            show.state.focus = None
            st.rerun()
        earlier = shows.earlier_requests(trace)
        if status == "queued" and is_stranded(open_database(), run_id):
            with _beside(show, question_html(trace.spec.prompt, earlier, show.say), trace.squad, trace):
                st.html(calm_html(show.say("no_worker")))
                _ways_on(
                    show, show.say("stop"), lambda: stop(run_id), trace.spec.prompt, earlier, icon="stop"
                )
            return
        with moment(show, trace):
            if not trace.live and status != "accepted" and show.state.focus is None:
                word = show.say("again" if status == "failed" else "go_on")
                _ways_on(show, word, lambda: shows.try_again(show, trace), trace.spec.prompt, earlier)

    seconds = live.TICK_SECONDS if first.live else _PAUSED_SECONDS if status == "paused" else None
    st.fragment(tick, run_every=seconds)()


@contextmanager
def moment(show: Show, trace: Trace) -> Iterator[None]:
    """A run as it stands, live or in a replay. What is drawn inside goes under its story."""
    question = question_html(trace.spec.prompt, shows.earlier_requests(trace), show.say)
    with _beside(show, question, trace.squad, trace):
        _clickable(show, story_html(trace, show.say, show.state.focus), "present.story")
        yield


@contextmanager
def _beside(show: Show, heading: str, squad: Squad, trace: Trace | None) -> Iterator[None]:
    st.html(heading)
    with st.container(horizontal=True, key="pr-stage"):
        with st.container(key="pr-left"):
            _clickable(show, picture_html(squad, trace, show.say, show.state.focus), "present.picture")
        with st.container(key="pr-right"):
            yield


def _clickable(show: Show, markup: str, key: str) -> None:
    def turn_to(action: str) -> None:
        kind, _, name = action.partition(":")
        show.state.focus = None if kind == "back" or name == show.state.focus else name

    live.html(markup, key=key, on_action=turn_to)


def _ways_on(
    show: Show, word: str, again: Callable[[], None], prompt: str, earlier: list[str], icon: str = "refresh"
) -> None:
    """The recording is offered, and only a click plays it."""
    recording = show.squad and shows.recording_of(show.squad, prompt, earlier)
    with st.container(horizontal=True, horizontal_alignment="center", key="pr-ways"):
        if st.button(word, key="present.again", icon=f":material/{icon}:", type="primary"):
            again()
            st.rerun()
        if recording and st.button(
            show.say("recorded"), key="present.recorded", icon=":material/play_circle:"
        ):
            shows.go(run=recording, replay="1")
            st.rerun()


def _choice(
    text: str, key: str, icon: str, chosen: Callable[..., None], *args: object, **kwargs: str
) -> None:
    st.button(
        parts.label(text, 200),
        key=key,
        icon=f":material/{icon}:",
        width="stretch",
        wrap=True,
        on_click=chosen,
        args=args,
        kwargs=kwargs,
    )


def _ask_for(show: Show, name: str) -> None:
    key, values = f"present.variable.{name}", show.state.variables

    def keep() -> None:
        values.pop(name, None)
        values.update({name: st.session_state[key]} if st.session_state[key].strip() else {})

    st.text_input(parts.label(name), values.get(name, ""), key=key, on_change=keep)
