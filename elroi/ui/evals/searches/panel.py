"""What every search shows in the app: its estimate and Start, and then progress, Stop, Resume and its findings."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from elroi.experiments.designer import planning_client
from elroi.experiments.searches import control
from elroi.experiments.searches.control import Stored
from elroi.experiments.searches.search import Plan, R, Search
from elroi.render import elements
from elroi.render.html import tag
from elroi.ui import actions, components, live, session
from elroi.ui.compare.controls import resume_button
from elroi.ui.compare.listing import status_html

_PROGRESS_SECONDS = 1.0


def latest(
    kind: type[Search[R]], *, squad_id: str | None = None, about: str | None = None
) -> Stored[R] | None:
    return next(iter(control.recent(kind, squad_id=squad_id, about=about)), None)


def start_button(
    label: str,
    plan: Plan[R],
    *,
    key: str,
    cap: float | None,
    last: Stored[R] | None,
    place: DeltaGenerator | None = None,
    **look: Any,
) -> None:
    """Draw the button that starts a search, here or in `place`, and its estimate. `last` is the latest of its kind."""
    state = (plan.about, plan.design.variants[0].squad.id, last and last.id)
    look = {
        "type": "secondary" if last else "primary",
        "disabled": bool(last and last.experiment.live),
        **look,
    }
    with place or nullcontext():
        clicked = actions.button(label, key=key, state=state, **look)
    components.html(elements.muted(plan.estimate(planning_client(session.keys()))), width="content")
    if clicked:
        control.start(plan, max_cost=cap, keys=session.keys())
        st.rerun()


def apply_button(label: str, *, key: str, state: tuple[str, str], remark: str = "", **look: Any) -> bool:
    """Draw the button that saves a search's findings to the squad, and return whether it was clicked."""
    look = {"type": "primary", "icon": ":material/save:", **look}
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = actions.button(label, key=key, state=state, **look)
        components.html(elements.muted(f"Saves a new version of the squad. {remark}".strip()))
    return clicked


def draw(stored: Stored[R], findings: Callable[[Stored[R]], None]) -> None:
    """Draw how a search stands, and under that its findings so far. It follows a search that is at work."""
    components.style("compare/compare.css")
    every = _PROGRESS_SECONDS if stored.experiment.live else None
    actions.fragment(partial(_state, [stored], stored, findings), run_every=every)(stored.id)


def _state(
    unseen: list[Stored[R]], first: Stored[R], findings: Callable[[Stored[R]], None], search_id: str
) -> None:
    stored = unseen.pop() if unseen else control.load(search_id, type(first.search))
    experiment, key = stored.experiment, f"search.{stored.search.kind}"
    if experiment.status != first.experiment.status:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", key=f"ev-{key}"):
        if experiment.live:
            done = tag("i", style=f"width:{stored.share_done or 0:.1%}")
            bar = tag("div", done, role="progressbar", aria_label="The search's progress")
            facts = tag(
                "div.cmp-progress", bar, tag("span", "Stopping…" if experiment.stopping else stored.progress)
            )
        else:
            when = f"{session.when(experiment.created_at)} · {stored.spending}"
            facts = tag("div.el-row", status_html(experiment), elements.muted(when))
        live.html(tag("div", facts, data_search_status=experiment.status), key=f"{key}.state")
        with st.container(horizontal=True, width="content", gap="xsmall"):
            _buttons(stored, key)
    with st.container():
        if note := stored.result.note:
            components.notice(note, "bad" if experiment.status == "failed" else "warn")
    findings(stored)


def _buttons(stored: Stored[R], key: str) -> None:
    experiment = stored.experiment
    if experiment.live:
        actions.button(
            "Stop",
            icon=":material/stop:",
            key=f"{key}.stop",
            state=stored.id,
            on_click=control.stop,
            args=(stored.id,),
        )
        return
    if experiment.status != "done":
        tip, state = "No finished call is paid for again.", (stored.id, stored.result.calls)
        clicked, cap = resume_button(experiment, "Resume", tip, key=key, state=state)
        if clicked:
            control.resume(stored.id, type(stored.search), max_cost=cap, keys=session.keys())
            st.rerun()
    with st.popover("Delete", icon=":material/delete:"):
        st.caption("Its findings and its runs go for good.")
        if actions.button("Delete the search", type="primary", key=f"{key}.delete", state=stored.id):
            control.delete(stored.id)
            st.rerun()
