"""The Runs page: the list, a page at a time and a row for each run, or the one run that is open."""

import math
from dataclasses import replace
from typing import get_args

import streamlit as st

from elroi.analysis import labels
from elroi.errors import NotFoundError
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.render.markdown import unmarked
from elroi.render.palette import Tone, status_mark
from elroi.service.history import (
    Facets,
    RunFilter,
    RunSummary,
    count_runs,
    facets,
    find_summaries,
    list_runs,
    mark_interrupted,
)
from elroi.service.metrics import UsageSum
from elroi.text import excerpt, printable, units
from elroi.trace.events import RunStatus
from elroi.trace.search import SEARCH
from elroi.trace.spec import RECEIVED
from elroi.trace.trace import LIVE
from elroi.ui import actions, components, links, live, session, visitors
from elroi.ui.history import filters, trace_setup
from elroi.ui.history.actions import buttons, delete_button, importer, news_place, outcome
from elroi.ui.run.view import run_view

PAGE_SIZE = 25
_WATCH_SECONDS = 2
_TICKED, _ROUND = "runs.ticked", "runs.ticks.round"
_KINDS = {
    "": "Squads' runs",
    "pinned": "Pinned runs",
    "good": "Rated good",
    "bad": "Rated bad",
    "side": "Side runs",
}
_HEADINGS = ("Status", "Score", "Tokens", "Time", "Cost", "Started")
_RATINGS: dict[bool, tuple[str, Tone, str]] = {
    True: ("Rated good", "good", "thumb_up"),
    False: ("Rated bad", "bad", "thumb_down"),
}
_ORIGINS = {"import": "Imported", "draft": "Draft", RECEIVED: "Trace"}


def run_list() -> None:
    known = facets(visitors.visitor())
    whose = "Every run, with all that was said in it."
    if visitors.visitor():
        whose = "Your runs, and those that the app's owner has pinned."
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        components.heading("Runs", whose)
        importer()
    if not known.squads:
        outcome(news_place())
        no_runs_yet("Send a prompt in the Playground, and its run is kept here.", "history")
        trace_setup.draw()
        actions.fragment(_await_first_run, run_every=_WATCH_SECONDS)()
        return
    wanted = visitors.listed(_filters(known))
    mark_interrupted()
    total = count_runs(wanted)
    pages = math.ceil(total / PAGE_SIZE)
    page = _page(pages)
    shown = list_runs(wanted, PAGE_SIZE, (page - 1) * PAGE_SIZE) if total else []
    news = news_place()
    if shown:
        _table(shown, units.plural(total, "run"))
        _pager(page, pages, total)
    else:
        components.empty_state("No run matches", "Try other words, or fewer filters.", "search_off")
        filters.clear_button()
    outcome(news)
    if going := {run.id: run.status for run in shown if run.status in LIVE}:
        actions.fragment(_watch, run_every=_WATCH_SECONDS)(going)


def _await_first_run() -> None:
    if facets(visitors.visitor()).squads:
        st.rerun()


def no_runs_yet(hint: str, icon: str) -> None:
    components.empty_state("No runs yet", hint, icon)
    with st.container(horizontal_alignment="center"):
        links.link("playground", "Open the Playground", icon="arrow_forward")


def _filters(known: Facets) -> RunFilter:
    statuses = {"": "Any status"} | {status: status_mark(status).word for status in get_args(RunStatus)}
    with st.container(horizontal=True, key="el-filters"):
        search = filters.search_box()
        wanted = filters.squad_model_tenant(known)
        status = filters.choice("status", statuses)
        source = filters.choice("source", {"": "Both"} | filters.SOURCES, label="Real or simulated")
        tip = "Side runs hold the calls made to try a call, judge again or draft a squad."
        kind = filters.choice("kind", _KINDS, tip=tip)
        _, since, until = filters.period({"": "All time"} | filters.PERIODS)
    simulated = source == "simulated" if source else None
    wanted = replace(wanted, side=kind == "side", pinned=kind == "pinned" or None)
    wanted = replace(wanted, good=kind == "good" if kind in ("good", "bad") else None)
    return replace(
        wanted, search=search, status=status or None, simulated=simulated, since=since, until=until
    )


def _page(pages: int) -> int:
    asked = st.query_params.get("p", "")
    return max(1, min(int(asked[:12]) if asked.isdecimal() else 1, pages))


def _table(shown: list[RunSummary], count: str) -> None:
    def tick_all() -> None:
        st.session_state[_TICKED] = {run.id for run in shown if st.session_state["runs.all"]}
        st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1

    def tick(action: str) -> None:
        st.session_state[_TICKED] = set(action.split())

    ticked = [run for run in shown if run.id in st.session_state.get(_TICKED, ())]
    st.session_state[_TICKED] = {run.id for run in ticked}
    st.session_state["runs.all"] = len(ticked) == len(shown)
    with st.container(gap=None, key="el-runs"):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center", key="el-runs-head"):
            st.checkbox(
                "Select this page",
                key="runs.all",
                label_visibility="collapsed",
                on_change=actions.callback(tick_all, by="anyone"),
            )
            components.html(tag("b", f"{len(ticked)} selected" if ticked else count))
            if ticked:
                buttons(ticked)
            else:
                headings = (tag("span", name) for name in _HEADINGS)
                components.html(tag("div.el-run-figures.el-muted", headings), width="content")
        params = filters.in_url()
        rows = (_row_html(run, run in ticked, params) for run in shown)
        # A box keeps what its user did to it, so "Select this page" needs new ones.
        live.html(tag("div", rows, data_key=st.session_state.get(_ROUND, 0)), key="runs.rows", on_action=tick)


def _pager(page: int, pages: int, total: int) -> None:
    if pages == 1:
        return

    def turn(to: int) -> None:
        st.query_params["p"] = str(to)

    first, last = (page - 1) * PAGE_SIZE + 1, min(page * PAGE_SIZE, total)
    with st.container(horizontal=True, vertical_alignment="center"):
        components.html(elements.muted(f"{first:,}–{last:,} of {units.plural(total, 'run')}"))
        for name, to in {"First": 1, "Previous": page - 1, "Next": page + 1, "Last": pages}.items():
            off = to == page or not 1 <= to <= pages
            actions.button(
                name,
                key=f"runs.{name.lower()}",
                by="anyone",
                repeat=True,
                disabled=off,
                on_click=turn,
                args=(to,),
            )


def _watch(going: dict[str, str]) -> None:
    mark_interrupted()
    if {run.id: run.status for run in find_summaries(list(going))} != going:
        st.rerun()


def opened_run(name: str) -> None:
    """Draw one run. The way back and Delete come first, so that a damaged record still has them."""
    bar = st.container(horizontal=True, vertical_alignment="center", key="el-run-bar")
    with bar:
        links.link("runs", "All runs", icon="arrow_back", **filters.in_url())
        st.space("stretch")
    try:
        run_id = visitors.find_run(name)
    except NotFoundError as error:
        components.problem(error)
        return
    mark_interrupted(run_id)
    if found := find_summaries([run_id]):
        with bar:
            in_search = found[0].origin in (SEARCH, "diagnosis", "proposal")
            if (experiment := found[0].experiment_id) and not in_search and visitors.may(found[0]):
                links.link("compare", "Its experiment", icon="arrow_outward", experiment=experiment)
            delete_button(found, type="tertiary")
    outcome(news_place())
    run_view(run_id)


def _row_html(run: RunSummary, is_ticked: bool, params: dict[str, str]) -> Markup:
    """A run's row. `params` go with its link."""
    box = tag(
        "input", type="checkbox", value=run.id, checked=is_ticked, aria_label=f"Select run {run.id[:8]}"
    )
    link = links.within_page("runs", excerpt(printable(run.prompt), 200), run=run.id, **params)
    return tag("div.el-run-row", box, tag("div", link, _facts_html(run)), _figures_html(run), data_key=run.id)


def _facts_html(run: RunSummary) -> Markup:
    badges = elements.simulation(run)
    if run.pinned:
        badges += elements.badge("Pinned", "neutral", "push_pin", "In its squad's playlist for demos.")
    if run.good is not None:
        badges += elements.badge(*_RATINGS[run.good])
    if run.parent_id:
        badges += elements.badge("Fork", "neutral", "call_split", f"Of run {run.parent_id[:8]}")
    if run.edited:
        badges += elements.badge(
            "Edited", "warn", "edit", "A person changed it. It stays out of comparisons."
        )
    if kind := labels.SIDE_RUNS.get(run.origin) or (
        "Experiment" if run.experiment_id else _ORIGINS.get(run.origin)
    ):
        badges += elements.badge(kind)
    tenant = "" if run.tenant == "default" else f"tenant {excerpt(run.tenant, 40)}"
    facts = labels.dotted(run.id[:8], excerpt(run.squad_name, 40), run.model, tenant)
    ending = run.error or unmarked(run.answer or "")
    return tag("div.el-run-facts", badges, tag("span", facts, title=facts), tag("span", ending, title=ending))


def _figures_html(run: RunSummary) -> Markup:
    usage = UsageSum.of(run)
    best = run.score is not None and run.status != "accepted"
    tried = f"best of {run.attempts}" if best else f"{run.attempts} attempts"
    attempts = tag("small", tried) if run.attempts > 1 else ""
    score = tag("small", "not scored", data_unscored=True) if run.score is None else units.score(run.score)
    cost = usage.cost_label(simulated=run.simulated)
    figures = [score + attempts, usage.tokens_text, units.duration(run.latency_ms), cost]
    # A live run's row has the totals of when it started.
    cells = [
        elements.status(run.shown_status),
        *(["–"] * 4 if run.status in LIVE else figures),
        session.when(run.created_at),
    ]
    return tag("div.el-run-figures", (tag("span", cell) for cell in cells))
