"""Holds the open test against another, by the rules of `elroi test --baseline`."""

from collections.abc import Sequence

import streamlit as st

from elroi.errors import InputError
from elroi.experiments import baselines, control, designer, pass_rates, queries, testing
from elroi.experiments.pass_rates import PassRate
from elroi.experiments.regressions import Changes
from elroi.experiments.result import Comparison
from elroi.experiments.testing import Tested
from elroi.text import units
from elroi.trace.experiment import Experiment
from elroi.ui import actions, components, pickers, session
from elroi.ui.evals import versions
from elroi.ui.evals.subject import Subject
from elroi.ui.run import address

_NONE = "none"
_WATCH_SECONDS = 1


def draw(subject: Subject, result: Comparison, tests: Sequence[PassRate]) -> Changes | None:
    """Draw the menu of baselines and how a test at rest stands against the chosen one. Return what has changed."""
    test = result.experiment
    with st.container(horizontal=True, vertical_alignment="bottom", key="ev-baseline"):
        if test.live:
            return None
        alike = [
            each
            for each in (*tests, *pass_rates.baselines_of(subject.squad.id))
            if each.test.id != test.id and each.test.simulated == test.simulated
        ]
        if going := [each.test for each in alike if each.design.aside and each.test.live]:
            _wait_for(going[0], f"Testing an earlier version on {units.plural(going[0].total, 'case')}…")
            return None
        others = sorted(
            (each for each in alike if not each.test.live), key=lambda each: -each.test.created_at
        )
        chosen = _choose(subject, test, others) if others else None
        if not any(map(_can_be_default, others)):
            _offer_previous(subject, result, len(others))
        return _verdict(result, chosen) if chosen else None


def _can_be_default(rate: PassRate) -> bool:
    return rate.is_whole or (rate.design.aside and rate.test.complete and rate.test.status == "done")


def _choose(subject: Subject, test: Experiment, others: Sequence[PassRate]) -> str | None:
    """Draw the menu, and return the baseline's id.

    At first that is the last whole test before this one, or else one that was run to be a baseline.
    """
    fit = [each for each in others if _can_be_default(each)]
    earlier = [each for each in fit if each.test.created_at < test.created_at]
    defaults = (each.test.id for each in earlier or [each for each in fit if each.design.aside])
    chosen = pickers.select(
        "Baseline",
        {_NONE: "None"} | versions.titles(subject, others),
        key=f"evals.baseline.{test.id}",
        value=st.query_params.get("baseline"),
        default=next(defaults, _NONE),
        on_change=lambda chosen: st.query_params.update(baseline=chosen),
        help="The test that this one is held to. A regression is a case that passed there, and now fails twice.",
        width=380,
    )
    return None if chosen == _NONE else chosen


def _offer_previous(subject: Subject, result: Comparison, others: int) -> None:
    """Draw the button that tests the version before, as `--baseline previous` does, if there is one."""
    squad, test, keys = subject.squad, result.experiment, session.keys()
    if test.status != "done" or result.design.variants[0].squad_version != squad.version:
        return
    try:
        with baselines.earlier_squad("previous", squad, subject.entry.path) as earlier:
            plan = testing.PlannedTest(squad, result.design, result.cases)
            design = testing.baseline_design(earlier, "previous", plan, keys)
    except InputError:
        return
    if design.simulated != test.simulated:
        return
    name = versions.version_name(earlier.version, versions.version_names(subject))
    estimate = designer.estimate(design, result.cases, designer.planning_client(keys)).sentence
    with st.container(horizontal=True, vertical_alignment="center"):
        components.notice(
            f"Test {name.lower()} to see what the change fixed and broke. {estimate}", title="No baseline."
        )
        if actions.button(
            f"Test {name.lower()}", key="evals.previous", icon=":material/history:", state=(test.id, others)
        ):
            work = control.start(design, result.cases, max_cost=test.max_cost, keys=keys)
            address.replace(squad=squad.id, test=test.id, baseline=work.id)


def _verdict(result: Comparison, baseline_id: str) -> Changes | None:
    before = baselines.of_result(queries.load(baseline_id), f"test {baseline_id[:8]}")
    try:
        tested = testing.held_to(before, result)
    except InputError as error:
        components.notice(str(error))
        return None
    fixes = len(tested.changes.fixes) if tested.changes else 0
    fixed = f"{units.plural(fixes, 'case')} that failed there now {'passes' if fixes == 1 else 'pass'}."
    said = " ".join([fixed] * bool(fixes) + [*tested.notes])
    if going := [test for test in pass_rates.second_runs(result.experiment) if test.live]:
        _wait_for(going[0], f"Running {units.plural(going[0].total, 'case')} once more…")
    elif tested.doubtful:
        _offer_second_run(tested, said)
    elif tested.ok:
        components.notice(said, "good" if fixes else "neutral", "No regression.")
    else:
        components.notice(said, "bad", tested.sentence)
    return tested.changes


def _offer_second_run(tested: Tested, said: str) -> None:
    result, doubtful = tested.result, tested.doubtful
    cases, test = units.plural(len(doubtful), "case"), result.experiment
    rule = f"It takes two failures in a row to make a regression. {said}"
    with st.container(horizontal=True, vertical_alignment="center"):
        components.notice(rule.strip(), "warn", f"{cases} passed in the baseline, and not here.")
        state = (test.id, doubtful, len(pass_rates.second_runs(test)))
        if actions.button(
            f"Run {cases} again", key="evals.second_run", icon=":material/replay:", state=state
        ):
            design = testing.second_run(result.design, test, doubtful)
            chosen = [result.cases[index] for index in doubtful]
            control.start(design, chosen, max_cost=test.max_cost, keys=session.keys())
            st.rerun()


def _wait_for(test: Experiment, words: str) -> None:
    components.notice(words, "accent")
    actions.fragment(_watch, run_every=_WATCH_SECONDS)(test.id)


def _watch(test_id: str) -> None:
    if not queries.find(test_id).live:
        st.rerun()
