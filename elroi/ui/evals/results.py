"""The Results tab: Run, one test with its failures first, and the pass rate by version."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from elroi.analysis.labels import dotted
from elroi.errors import NotFoundError
from elroi.experiments import control, pass_rates
from elroi.experiments.regressions import Changes
from elroi.experiments.reports.tables import failures as kinds_of_failure
from elroi.experiments.result import Comparison
from elroi.render import elements
from elroi.render.html import tag
from elroi.text import units
from elroi.text.units import percent
from elroi.trace.experiment import Experiment
from elroi.ui import actions, components, live, pickers, session
from elroi.ui.compare import controls, listing
from elroi.ui.compare import results as experiment_view
from elroi.ui.evals import baseline, failures, running, versions
from elroi.ui.evals.searches import searches
from elroi.ui.evals.subject import Subject
from elroi.ui.run import address

_LIVE_SECONDS = 2


def draw(subject: Subject) -> None:
    tests = pass_rates.tests_of(subject.squad.id)
    with components.error_boundary():
        running.draw(subject, tests[0] if tests else None)
    if not tests:
        return
    result, rates = _opened(subject, tests[0].test), pass_rates.by_version(tests)
    if control.catch_up(result.experiment.id, keys=session.keys()):
        result = experiment_view.load(result.experiment.id)
    left, right = st.columns([7, 3], gap="large")
    with right:
        components.html(elements.heading("Pass rate by version"))
        if not rates:
            components.blank("A test of all the cases shows here once it has ended.")
        table = versions.table_html(subject, rates, result.experiment.id)
        if chosen := live.html(table, key="evals.versions"):
            address.replace(squad=subject.squad.id, test=chosen)
        _choose_test(subject, versions.titles(subject, tests), result.experiment)
    with left:
        _header(subject, result)
        experiment_view.state(result)
        changes = baseline.draw(subject, result, tests)
        every = _LIVE_SECONDS + result.experiment.total / 2000 if result.experiment.live else None
        actions.fragment(partial(_outcome, subject, [result], changes), run_every=every)(result.experiment.id)


def _opened(subject: Subject, latest: Experiment) -> Comparison:
    """Return the test that the address names, or else the latest."""
    if name := st.query_params.get("test"):
        try:
            result = experiment_view.load(name)
        except NotFoundError:
            components.notice("That test is not here any more. This is the latest one.", "warn")
        else:
            if (result.experiment.kind, result.experiment.squad_id) == ("test", subject.squad.id):
                return result
    return experiment_view.load(latest.id)


def _choose_test(subject: Subject, titles: Mapping[str, str], opened: Experiment) -> None:
    labels = dict(titles)
    labels.setdefault(opened.id, session.when(opened.created_at))
    if len(labels) > 1:
        pickers.select(
            "All tests",
            labels,
            key=f"evals.test.{subject.squad.id}",
            value=opened.id,
            on_change=lambda test: st.query_params.from_dict({"squad": subject.squad.id, "test": test}),
        )


def _header(subject: Subject, result: Comparison) -> None:
    experiment, design = result.experiment, result.design
    version = design.variants[0].squad_version
    facts = [session.when(experiment.created_at), design.subset, result.judge and f"judged by {result.judge}"]
    with st.container(horizontal=True, vertical_alignment="center"):
        components.html(
            tag(
                "div.el-row",
                tag("h2", versions.version_name(version, versions.version_names(subject))),
                listing.status_html(experiment),
                elements.muted(dotted(*facts)),
                data_test_status=experiment.status,
            )
        )
        controls.draw(result)
    if version != subject.squad.version:
        components.notice("The squad has changed since this test, so this is not how it does now.")


def _outcome(subject: Subject, unseen: list[Comparison], changes: Changes | None, test_id: str) -> None:
    result = unseen.pop() if unseen else experiment_view.load(test_id)
    summary, simulated = result.summaries[0], result.design.simulated
    if not summary.runs:
        return
    grading = (
        f"judge: {units.cost(result.grading_cost)} more" if result.grading_tokens and not simulated else ""
    )
    figures = [
        ("Pass rate", percent(summary.pass_rate), f"{summary.passed:,} of {summary.runs:,} passed"),
        ("Mean score", units.score(summary.mean_score), ""),
        ("Median latency", units.duration(summary.median_latency_ms), ""),
        ("Cost", units.cost(summary.cost, simulated=simulated), grading),
    ]
    notices = [elements.notice(warning, "warn") for warning in result.warnings]
    live.html(tag("div.cmp-stack", elements.stats(figures), notices), key="evals.summary")
    failed = summary.runs - summary.passed
    offered = searches() if failed and not result.experiment.live else []
    with st.container(horizontal=True, vertical_alignment="center"):
        title = units.plural(failed, "failure") if failed else "No failures"
        components.html(elements.heading(title, kinds_of_failure(summary)))
        for action in filter(None, (search.action for search in offered)):
            with components.error_boundary():
                action(subject, result)
    with st.container():
        for findings in filter(None, (search.findings for search in offered)):
            with components.error_boundary():
                findings(subject, result)
    failures.draw(result, changes)
