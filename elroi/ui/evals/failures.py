"""A test's runs as cards, failures first, each with its prompt, its answer and the reason."""

import streamlit as st

from elroi.errors import NotFoundError
from elroi.experiments import queries
from elroi.experiments.regressions import Changes
from elroi.experiments.result import Comparison, case_title
from elroi.render import elements, markdown
from elroi.render.html import Content, Markup, join, tag
from elroi.service.history import find_run
from elroi.text import clipped, units
from elroi.trace.experiment import Trial, TrialText
from elroi.ui import actions, components, links, live
from elroi.ui.compare.columns import outcome_badge

_AT_ONCE = 25
_SHOWN_CHARACTERS = 4000
_WORST_FIRST = ("rejected", "error", "outage", "edited", "passed")
_CHANGES = {
    "regressions": elements.badge(
        "Regression", "bad", tip="It passed in the baseline, and has failed twice."
    ),
    "undecided": elements.badge("Passed in the baseline", "warn"),
    "unsteady": elements.badge("Unsteady", "warn", tip="It failed only once, or within the judge's noise."),
    "fixes": elements.badge("Fixed", "good", tip="It failed in the baseline."),
}


def draw(result: Comparison, changes: Changes | None) -> None:
    """Draw the cards. Of each outcome, those that have changed since the baseline come first."""
    changed = {each.case: badge for kind, badge in _CHANGES.items() for each in getattr(changes, kind, ())}
    counter = f"evals.shown.{result.experiment.id}"
    shown = st.session_state.get(counter, _AT_ONCE)

    def place(trial: Trial) -> tuple[int, bool]:
        return _WORST_FIRST.index(trial.outcome), trial.case_index not in changed

    trials = sorted(result.trials, key=place)
    cards = (
        _card(result, trial, text, changed.get(trial.case_index, ""))
        for trial, text in queries.texts(result, trials[:shown])
    )
    if run_id := live.html(tag("div.ev-cards", cards), key="evals.cards"):
        try:
            links.open_run(find_run(run_id))
        except NotFoundError as error:
            components.toast(error)
    if len(trials) > shown:
        actions.button(
            f"Show more ({len(trials) - shown:,} left)",
            key="evals.more",
            on_click=st.session_state.__setitem__,
            args=(counter, shown + 4 * _AT_ONCE),
        )


def _card(result: Comparison, trial: Trial, text: TrialText, change: str) -> Markup:
    case, passed = result.cases[trial.case_index], trial.outcome == "passed"
    title = f"{trial.case_index + 1}. {case_title(case)}"
    facts = [f"trial {trial.repeat + 1}"] * (result.design.trials > 1) + list(case.tags)
    facts += [] if trial.score is None else [f"score {units.score(trial.score)}"]
    summary = tag(
        "summary",
        elements.icon("chevron_right"),
        outcome_badge(trial.outcome),
        tag("b", title, title=title),
        change,
        elements.scripted(trial.scripted),
        tag("small", " · ".join(facts)),
    )
    earlier = f" (after {units.plural(len(case.history), 'earlier turn')})" if case.history else ""
    asked = (
        _block(f"Prompt{earlier}", case.prompt),
        _block("Expected", case.expected),
        _block("Criteria", case.criteria),
        _block("Checks", "\n".join(check.label for check in case.checks)),
    )
    answer = (
        elements.prose(clipped(text.answer, _SHOWN_CHARACTERS))
        if trial.answered
        else elements.muted("No answer.")
    )
    reason = result.why_failed(trial, text.reason)
    why = join(
        elements.notice(reason, "neutral" if trial.outcome == "outage" else "bad") if reason else "",
        elements.notice(text.feedback, "neutral", "Judge:")
        if text.feedback and text.feedback != reason
        else "",
    )
    answered = tag("div", tag("h3", "Answer"), tag("div.ev-text", answer, tabindex=0))
    return tag(
        "details.ev-card",
        summary,
        tag("div.ev-sides", tag("div", asked), answered),
        tag("footer", tag("div", why), elements.button("Open the run", trial.run_id)),
        open=not passed,
        data_key=trial.run_id,
        data_outcome=trial.outcome,
    )


def _block(title: str, text: str) -> Content:
    return (
        (tag("h3", title), tag("div.ev-text", markdown.plain(clipped(text, _SHOWN_CHARACTERS))))
        if text
        else ""
    )
