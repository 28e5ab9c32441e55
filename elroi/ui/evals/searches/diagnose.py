"""Diagnose in the app: its button on a test or an experiment, and its tab on a run."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from elroi.analysis.word_diff import TextDiff
from elroi.errors import InputError, NotFoundError
from elroi.experiments.designer import planning_client
from elroi.experiments.result import Comparison
from elroi.experiments.searches import control
from elroi.experiments.searches.causes import Cause
from elroi.experiments.searches.control import Stored
from elroi.experiments.searches.diagnose import Diagnosis, DiagnosisResult, needs_expected, plan_diagnosis
from elroi.experiments.searches.search import Plan
from elroi.render import elements
from elroi.render.html import Content, Markup, tag
from elroi.render.palette import Tone
from elroi.service.history import find_run
from elroi.text import units
from elroi.trace.search import SEARCH as SEARCH_ORIGIN
from elroi.trace.trace import Trace
from elroi.ui import access, actions, components, links, live, pickers, session, visitors
from elroi.ui.debugger.diff_view import text_diff_html
from elroi.ui.evals.searches import Search, panel
from elroi.ui.wording import in_the_app

_OFFER = "diagnose.offer"
_MOST_IN_A_GROUP = 25
_DIFF_CHARACTERS = 1500
_BADGES: dict[str, tuple[str, Tone, str]] = {
    "confirmed": ("Confirmed", "good", "check_circle"),
    "flaky": ("Flaky", "warn", "casino"),
    "guess": ("A guess", "neutral", "help"),
    "unexplained": ("Unexplained", "neutral", "help"),
}
_SCRIPTED = (
    "Scripted: the suspects come from the squad's simulated.yaml, not from a model. The forks did run."
)


def diagnose_button(result: Comparison) -> None:
    """Draw Diagnose for the failures of a test or an experiment, with its options."""
    experiment = result.experiment
    if not visitors.may("owner"):
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
        _start("Diagnose", experiment.id, partial(plan_diagnosis, experiment.id))


def findings(about: str) -> None:
    """Draw the estimate of the button above, and the latest diagnosis of a run, a test or an experiment."""
    if not visitors.may("owner"):
        return
    # As the button read it: if the search ended in between, nothing would enable the button again.
    offer = st.session_state.pop(f"{_OFFER}.{about}", None)
    stored, estimate = offer or (panel.latest(Diagnosis, about=about), "")
    with st.container():
        if estimate and not (stored and stored.experiment.live):
            components.note(estimate)
    if stored:
        components.style("debugger/debugger.css")
        components.style("evals/searches/diagnose.css")
        components.html(elements.heading("Diagnosis"))
        panel.draw(stored, _findings)


def of_experiment(result: Comparison) -> None:
    """Draw the section of an experiment's page, if it has failures to explain."""
    failed = sum(trial.outcome in ("rejected", "error") for trial in result.trials)
    if failed and not result.experiment.live and visitors.may("owner"):
        with components.error_boundary():
            with st.container(horizontal=True, vertical_alignment="center"):
                components.html(elements.heading(units.plural(failed, "failure")))
                diagnose_button(result)
            findings(result.experiment.id)


def can_be_diagnosed(trace: Trace) -> bool:
    is_own = not trace.spec.side and trace.spec.origin != SEARCH_ORIGIN
    return is_own and trace.status in ("accepted", "failed") and not access.view_only()


def run_tab(trace: Trace) -> None:
    needed = needs_expected(trace)
    components.note(
        "Finds the step at fault: a model names suspects, and a fork with each one corrected is the proof."
    )
    expected = st.text_area(
        "What should it have said?",
        key=f"diagnose.expected.{trace.run_id}",
        height=80,
        placeholder="The right answer, or the gist of it."
        if needed
        else "Optional. Without it, the run is held to its case, the quality gate, or the complaint about it.",
        persist_state="session",
    ).strip()

    def plan(**options: Any) -> Plan[DiagnosisResult]:
        return plan_diagnosis(trace.run_id, expected=expected or None, **options)

    # The button stays enabled, since what was typed arrives together with the click.
    guessed = partial(plan_diagnosis, trace.run_id, expected="?") if needed and not expected else None
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _start("Diagnose", trace.run_id, plan, guessed)
    findings(trace.run_id)


def _start(
    label: str,
    about: str,
    plan: Callable[..., Plan[DiagnosisResult]],
    to_estimate: Callable[..., Plan[DiagnosisResult]] | None = None,
) -> None:
    last, keys = panel.latest(Diagnosis, about=about), session.keys()
    button = st.container(width="content")
    with st.popover("Options", icon=":material/tune:"):
        model = pickers.model_picker(
            "Model that reads failures", key="diagnose.model", placeholder="strong", persist_state="session"
        )
        cap = pickers.optional_number("Spending cap, USD", 0.0, key="diagnose.cap")
    try:
        words, refused = (to_estimate or plan)(model=model, keys=keys).estimate(planning_client(keys)), False
    except InputError as error:
        words, refused = in_the_app(str(error)), True
    st.session_state[f"{_OFFER}.{about}"] = last, f"{label}: {words[:1].lower()}{words[1:]}"
    with button:
        clicked = actions.button(
            label,
            key="diagnose.start",
            icon=":material/troubleshoot:",
            type="secondary" if last else "primary",
            state=(about, last and last.id),
            disabled=refused or bool(last and last.experiment.live),
        )
    if clicked:
        with components.error_boundary():
            control.start(plan(model=model, keys=keys), max_cost=cap, keys=keys)
            st.rerun()


def _findings(stored: Stored[DiagnosisResult]) -> None:
    result = stored.result
    groups: dict[tuple[str, str], list[Cause]] = defaultdict(list)
    for cause in (*result.causes, *result.unexplained):
        groups[cause.status, cause.where if cause.step else ""].append(cause)
    if not groups:
        return
    order = sorted(groups, key=lambda key: (list(_BADGES).index(key[0]), -len(groups[key])))
    body = tag(
        "div.dg-findings",
        tag("p.dg-summary", elements.muted("Failures by cause: "), result.summary)
        if result.failures > 1
        else "",
        (_group(*key, groups[key], is_open=result.failures == 1) for key in order),
        elements.note(_SCRIPTED if result.simulated and result.causes else ""),
    )
    if action := live.html(body, key="diagnose.findings", by="owner"):
        run_id, _, tab = action.partition(" ")
        try:
            links.open_run(find_run(run_id), **({"tab": tab} if tab else {}))
        except NotFoundError as error:
            components.toast(error)


def _group(status: str, where: str, causes: list[Cause], *, is_open: bool) -> Markup:
    summary = tag(
        "summary",
        elements.icon("chevron_right"),
        elements.badge(*_BADGES[status]),
        tag("b", where[:1].upper() + where[1:] if where.startswith("the ") else where),
        tag("span", "" if is_open else causes[0].reason),
        tag("small", units.plural(len(causes), "run") if not is_open else ""),
    )
    more = len(causes) - _MOST_IN_A_GROUP
    rest = elements.note(f"And {more:,} more." if more > 0 else "")
    cards = (_cause(cause, is_alone=is_open) for cause in causes[:_MOST_IN_A_GROUP])
    return tag(
        "details.dg-group",
        summary,
        cards,
        rest,
        open=is_open,
        data_key=f"{status} {where}",
        data_status=status,
    )


def _cause(cause: Cause, *, is_alone: bool) -> Markup:
    is_answer = (cause.said, cause.output) == (cause.answer, cause.fork_answer)
    diffs = (
        _diff("The correction", cause.said, cause.output) if cause.output else "",
        _diff("The answer, in the fork", cause.answer, cause.fork_answer)
        if cause.fork and not is_answer
        else "",
    )
    buttons = (
        "" if is_alone else elements.button("Open the run", cause.run_id),
        elements.button("The fork's diff", f"{cause.fork} diff") if cause.fork else "",
    )
    return tag(
        "article",
        tag("p", "" if is_alone else (tag("b", cause.case), " "), cause.reason),
        tag("div.dg-sides.el-change", diffs),
        tag("footer", elements.muted(cause.evidence), buttons),
    )


def _diff(title: str, before: str, after: str) -> Content:
    return tag("div", tag("h3", title), text_diff_html(TextDiff(title, before, after), _DIFF_CHARACTERS))


SEARCH = Search(
    "Diagnose",
    order=1,
    action=lambda subject, result: diagnose_button(result),
    findings=lambda subject, result: findings(result.experiment.id),
)
