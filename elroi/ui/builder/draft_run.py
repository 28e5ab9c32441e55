"""Runs the draft, saved or not, beside the editor."""

import streamlit as st

from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.render.steps import step_list
from elroi.render.totals import summary
from elroi.service import runs
from elroi.service.control import stop
from elroi.squad.schema import Squad
from elroi.text import excerpt
from elroi.trace.outcome import shown_attempt
from elroi.trace.trace import Trace
from elroi.ui import actions, components, key_offer, links, live, pickers, session, visitors
from elroi.ui.builder.workbench import Workbench
from elroi.ui.run import approval

_TICK_SECONDS = 0.25


def trial(bench: Workbench, squad: Squad | None) -> None:
    with st.container():
        if squad is None:
            components.notice("Fix the squad's errors, and you can run it here without saving.")
        else:
            _prompt_form(bench, squad)
    if bench.trial:
        run_id, bench.trial = bench.trial, None
        trace = session.run(run_id)
        # Set again only now, so that a run that was deleted is reported once.
        bench.trial = run_id
        actions.fragment(_result, run_every=_TICK_SECONDS if trace.live else None)(run_id, trace.live)


def _prompt_form(bench: Workbench, squad: Squad) -> None:
    example = squad.examples[0] if squad.examples else ""
    with st.form(bench.key("trial"), border=False):
        values = pickers.placeholder_values(squad, lambda name: bench.key(f"value.{name}"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            prompt = st.text_input("Prompt", placeholder=excerpt(example), key=bench.key("prompt"))
            is_asked = actions.submit(
                "Try the draft" if bench.draft else "Try it",
                icon=":material/science:",
                key="builder.try",
                by="anyone",
                state=bench.entry.key,
            )
    if (cleared := key_offer.cleared(prompt if is_asked else None, bench.key("trial"))) is not None:
        bench.values = values
        origin = "draft" if bench.draft else "app"
        bench.trial = runs.start(
            squad,
            cleared or example,
            variables=bench.values,
            origin=origin,
            tenant=visitors.tenant(),
            keys=session.keys(),
        ).id


def _result(run_id: str, was_live: bool) -> None:
    trace = session.run(run_id)
    if trace.live != was_live:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        badges = elements.status(trace.status) + elements.simulation(trace)
        components.html(tag("div.el-row", badges, data_run_status=trace.status))
        if trace.live and actions.button(
            "Stop", icon=":material/stop:", type="tertiary", key="builder.stop", by=trace, state=run_id
        ):
            stop(run_id)
        links.run_link(run_id)
    approval.panel(trace)
    action = live.html(tag("div.sq-trial", _outcome_html(trace)), key="builder.trial") or ""
    if action.startswith("call:"):
        links.open_run(run_id, tab="inspector", call=action.removeprefix("call:"))


def _outcome_html(trace: Trace) -> Markup:
    attempt = shown_attempt(trace)
    pieces = []
    if attempt and attempt.answer and not trace.live:
        title = "Answer" if trace.status == "accepted" else "Answer, not accepted"
        cut = elements.badge("Cut off", "warn", "content_cut") if attempt.answer.cut_off else ""
        heading = tag("div.el-row", tag("h2", title), cut)
        pieces.append(tag("section.el-card", heading, elements.prose(attempt.answer.output)))
        if attempt.verdict and attempt.verdict.feedback:
            source = "Checks:" if attempt.verdict.score is None else "Judge:"
            pieces.append(elements.notice(attempt.verdict.feedback, title=source))
    pieces.append(summary(trace))
    return join([*pieces, step_list(attempt) if attempt else ""])
