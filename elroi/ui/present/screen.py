"""Puts present mode together: a bar above, the stage, and the prompt box or the replay's controls below."""

from datetime import UTC, datetime

import streamlit as st

from elroi.errors import SettingsError
from elroi.markup import escape
from elroi.service.signals import stop
from elroi.ui import assets, links, parts, visit
from elroi.ui.present import show as shows
from elroi.ui.present import stage
from elroi.ui.present.replay import replay
from elroi.ui.present.show import Request, Show

_PROMPT = "present.prompt"


def dress() -> None:
    st.html(assets.sheet("present.css", __file__))


def top_bar(show: Show) -> None:
    say, trace = show.say, show.trace
    squad = trace.squad if trace else show.squad
    with st.container(horizontal=True, vertical_alignment="center", key="pr-top", gap="small"):
        st.html(
            f'<div class="pr-name"><h1>{escape(squad.name if squad else "Elroi")}</h1>{_badges(show)}</div>'
        )
        if show.player and (following := _next_recording(show)):
            params = {"run": following, "replay": "1"}
            _quiet_button(say("next"), "next", "playlist_play", params)
        if show.player:
            _quiet_button(say("live"), "live", "sensors", {})
        elif trace or show.state.refused:
            _quiet_button(say("new"), "new", "add", {}, disabled=bool(trace and trace.live))
        if trace:
            links.link("runs", say("inspect"), icon="search", run=trace.run_id, tab="inspector")
        else:
            links.link("playground", say("leave"), icon="logout", **({"squad": squad.id} if squad else {}))
        other = {"lang": "en" if say.code == "pt" else "pt"}
        st.button(
            say("other_language"),
            key="present.language",
            icon=":material/translate:",
            type="tertiary",
            on_click=lambda: st.query_params.update(other),
        )


def middle(show: Show) -> None:
    with st.container(key="pr-middle"):
        if show.squad is None:
            stage.no_squad(show)
        elif show.player:
            replay(show, show.player)
        elif show.state.refused:
            stage.refusal(show, show.squad, *show.state.refused)
        elif show.trace:
            stage.live_run(show, show.trace)
        else:
            stage.opening(show, show.squad)


def prompt_box(show: Show) -> None:
    trace = show.trace
    if show.squad is None or show.player:
        return
    busy = bool(trace and trace.live)
    has_turns = trace and (trace.status == "accepted" or shows.earlier_requests(trace))
    with st.container(horizontal=True, vertical_alignment="center", key="pr-bottom"):
        st.chat_input(
            show.say("at_work" if busy else "follow_up" if has_turns else "ask"),
            key=_PROMPT,
            disabled=busy,
            on_submit=lambda: shows.ask(show, Request(st.session_state[_PROMPT], trace)),
        )
        if trace and busy:
            st.button(
                show.say("stop"),
                key="present.stop",
                icon=":material/stop:",
                on_click=stop,
                args=(trace.run_id,),
            )


def _badges(show: Show) -> str:
    say, trace, badges = show.say, show.trace, []
    if trace and show.player:
        day = datetime.fromtimestamp(trace.created_at, UTC).astimezone()
        date = f"{day:%d/%m/%Y}" if say.code == "pt" else f"{day.day} {day:%b %Y}"
        badges.append(parts.badge_html(say("replay_of", date), "accent", "history"))
    if trace.simulated if trace else show.squad and _will_simulate():
        badges.append(parts.badge_html(say("simulated"), "warn", "science"))
    if trace and trace.edited:
        badges.append(parts.badge_html(say("edited"), "warn", "edit"))
    return "".join(badges)


def _will_simulate() -> bool:
    """Bad settings must not keep the recordings from the screen. A prompt will say what is wrong with them."""
    try:
        return visit.models().simulated
    except SettingsError:
        return False


def _next_recording(show: Show) -> str | None:
    pinned = [pin.run_id for pin in shows.pins_of(show.squad)] if show.squad else []
    playing = show.trace.run_id if show.trace else ""
    return pinned[pinned.index(playing) + 1] if playing in pinned[:-1] else None


def _quiet_button(text: str, key: str, icon: str, params: dict[str, str], *, disabled: bool = False) -> None:
    st.button(
        text,
        key=f"present.{key}",
        icon=f":material/{icon}:",
        type="tertiary",
        disabled=disabled,
        on_click=shows.go,
        kwargs=params,
    )
