"""Improve on the Evals page: its button and tab, each change as a diff with its cases, and Apply."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from elroi.analysis.word_diff import TextDiff
from elroi.errors import InputError, NotFoundError
from elroi.experiments.designer import planning_client
from elroi.experiments.result import Comparison
from elroi.experiments.searches import control, improve
from elroi.experiments.searches.control import Stored
from elroi.experiments.searches.improve import Improving
from elroi.experiments.searches.improve_result import (
    ChangedCase,
    ImproveResult,
    PersonaChange,
    apply_personas,
    is_applied,
)
from elroi.experiments.searches.search import Plan
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.service.history import find_run
from elroi.squad.schema import Squad
from elroi.text import units
from elroi.ui import actions, components, links, live, pickers, session
from elroi.ui.debugger.diff_view import text_diff_html
from elroi.ui.evals.searches import Search, panel
from elroi.ui.evals.subject import Subject
from elroi.ui.run import address

_KEPT: dict[str, Any] = {"persist_state": "session"}
_ICON = ":material/auto_fix_high:"
_MOST_CASES = 30
_SCRIPTED = (
    "No model took part: suspects and personas come from the squad's simulated.yaml, if it scripts any. "
    "The forks, the checks and the held-out test did run."
)


def _tab(subject: Subject) -> None:
    last = panel.latest(Improving, squad_id=subject.squad.id)
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    start = row.container(width="content")
    with row.popover("Options", icon=":material/tune:"):
        model = pickers.model_picker(
            "Model that reads failures", key="improve.model", placeholder="strong", **_KEPT
        )
        judge = pickers.model_picker("Judge", key="improve.judge", placeholder="The squad's judge", **_KEPT)
        max_runs = st.number_input(
            "Most runs that try new personas",
            2,
            None,
            improve.DEFAULT_MAX_RUNS,
            key="improve.max_runs",
            **_KEPT,
        )
        cap = pickers.optional_number("Spending cap, USD", 0.0, key="evals.cap")
        variables = subject.ask_for_values()
    with st.container(), components.error_boundary():
        try:
            plan = _plan(subject, model=model, max_runs=max_runs, judge=judge, variables=variables)
        except InputError as error:
            components.notice(str(error), "warn")
        else:
            with row:
                panel.start_button(
                    "Improve", plan, key="improve.start", cap=cap, last=last, place=start, icon=_ICON
                )
            if not last and (warning := improve.forewarning(plan)):
                components.notice(warning, "warn")
    if last:
        panel.draw(last, partial(_findings, subject))
    else:
        hint = (
            "Elroi finds the agent at fault, has a model rewrite its persona, and tests that on cases which the "
            "search never saw. Nothing is saved until you apply it."
        )
        components.empty_state("Better personas, with proof", hint, "auto_fix_high")


def _plan(subject: Subject, **options: Any) -> Plan[ImproveResult]:
    file = subject.cases_file.name if subject.cases_file else ""
    return improve.plan_improvement(
        subject.squad, subject.cases, cases_file=file, keys=session.keys(), **options
    )


def _action(subject: Subject, test: Comparison) -> None:
    """Draw the button beside a test's failures. It starts at once unless there is something to read first."""
    last, design, plan = panel.latest(Improving, squad_id=subject.squad.id), test.design, None
    known = {name: value for name, value in design.variables.items() if name in subject.squad.variables}
    with suppress(InputError):
        plan = _plan(subject, judge=design.judge or None, variables=known)
    is_new = not (last and last.experiment.created_at > test.experiment.created_at)
    estimate = plan.estimate(planning_client(session.keys())) if plan else ""
    # A search that costs money is started only from its tab, with the estimate and the cap in view.
    at_once = plan if plan and design.simulated and plan.design.simulated and is_new else None
    tip = f"Look for better personas. {estimate}"
    if actions.button("Improve", key="improve.from_test", state=last and last.id, icon=_ICON, help=tip):
        if at_once and not (last and last.experiment.live):
            control.start(at_once, keys=session.keys())
        address.replace(squad=subject.squad.id, view="improve")


def _findings(subject: Subject, stored: Stored[ImproveResult]) -> None:
    result, held_out = stored.result, stored.result.held_out
    squad = session.squad_or_none(subject.squad.id) or subject.squad
    notices = [elements.notice(result.summary, "good" if result.improved else "neutral")] * bool(
        result.summary
    )
    notices += [elements.notice(warning, "warn") for warning in result.warnings]
    figures = [
        (
            "Held-out cases that pass",
            f"{held_out.passed_before} → {held_out.passed_after}",
            f"of {held_out.total}",
        ),
        ("Personas tried", str(result.proposals), f"in {units.plural(result.trial_runs, 'run')}"),
    ]
    cards = [_card(squad, change, result.improved) for change in result.changes]
    components.style("debugger/debugger.css")
    components.style("evals/searches/improve.css")
    whole = tag(
        "div.cmp-stack",
        notices,
        elements.stats(figures) if held_out.cases else "",
        cards,
        elements.note(_SCRIPTED * result.simulated),
    )
    if run_id := live.html(whole, key="improve.findings"):
        try:
            links.open_run(find_run(run_id))
        except NotFoundError as error:
            components.toast(error)
    if result.changes and not stored.experiment.live:
        _offer_to_apply(squad, stored)


def _offer_to_apply(squad: Squad, stored: Stored[ImproveResult]) -> None:
    result = stored.result
    if is_applied(result, squad):
        components.notice(
            "The squad has this change. Its history keeps the version before.", "good", "Applied."
        )
        return
    is_same = control.design_of(stored.id).variants[0].squad_version == squad.version
    if panel.apply_button(
        "Apply" if result.improved else "Apply without proof",
        key="improve.apply",
        state=(stored.id, squad.version),
        remark="" if is_same else "The squad has changed since this search, so test it afterwards.",
        type="primary" if result.improved else "secondary",
    ):
        with components.error_boundary():
            apply_personas(result, squad)
            st.rerun()


def _card(squad: Squad, change: PersonaChange, proven: bool) -> Markup:
    badge = elements.badge("Proven", "good", "verified") if proven else elements.badge("Unproven", "warn")
    return tag(
        "section.ev-change",
        tag("div.el-row", tag("h2", elements.agent(squad, change.agent)), badge),
        elements.notice(change.warning, "warn") if change.warning else "",
        tag("div.el-change", text_diff_html(TextDiff("Persona", change.before, change.after), 6000)),
        tag("div.ev-flips", _cases("Fixes", change.fixes), _cases("Breaks", change.breaks)),
    )


def _cases(verb: str, cases: Sequence[ChangedCase]) -> Markup:
    def item(case: ChangedCase) -> Markup:
        facts = [f"{units.score(case.before)} → {units.score(case.after)}"]
        facts += ["held out"] * case.held_out + ["may be noise"] * case.may_be_noise
        state = "done" if verb == "Fixes" else "failed"
        return elements.list_item(
            f"{case.case}. {case.name}", " · ".join(facts), state, data_action=case.after_run
        )

    rest = len(cases) - _MOST_CASES
    return tag(
        "div",
        tag("h3", f"{verb} {units.plural(len(cases), 'case') if cases else 'no case'}"),
        tag("div", map(item, cases[:_MOST_CASES])),
        elements.note(f"And {rest} more." if rest > 0 else ""),
    )


SEARCH = Search("Improve", 20, tab=_tab, action=_action)
