"""A squad's test: choosing its cases, running them, and deciding whether it lets a change through."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from elroi.errors import InputError
from elroi.experiments import baselines, control, designer, pass_rates, queries, regressions
from elroi.experiments.baselines import Baseline
from elroi.experiments.regressions import Changes
from elroi.experiments.result import Comparison, matched
from elroi.experiments.work import Work
from elroi.service.jobs import Keys
from elroi.squad.cases import Case
from elroi.squad.schema import Squad
from elroi.text import excerpt, fold, units
from elroi.tools.toolbox import Passed
from elroi.trace.experiment import Design, Experiment
from elroi.trace.spec import EVERY_AGENT

_TESTS_LOOKED_AT = 50


@dataclass(frozen=True)
class PlannedTest:
    """A test that is ready to start. `cases` is empty where only failed ones are wanted, and none is."""

    squad: Squad
    design: Design
    cases: Sequence[Case]


@dataclass(frozen=True)
class Tested:
    """A test's result, and what it was held to."""

    result: Comparison
    min_pass_rate: float | None = None
    baseline: Baseline | None = None
    changes: Changes | None = None
    notes: Sequence[str] = field(default_factory=tuple)
    doubtful: Sequence[int] = ()
    """The cases that passed in the baseline, and of which one more run will tell whether they still do."""

    @property
    def passed(self) -> int:
        return self.result.summaries[0].passed

    @property
    def objections(self) -> list[str]:
        """Why it does not let a change through."""
        experiment, found = self.result.experiment, []
        if not experiment.complete or experiment.status == "halted":
            found.append("the test did not run to its end")
        if self.changes and self.changes.regressions:
            found.append(units.plural(len(self.changes.regressions), "regression"))
        if self.changes and self.changes.undecided and not found:
            found.append(
                f"{units.plural(len(self.changes.undecided), 'case')} that passed before got no result"
            )
        if self.min_pass_rate is not None:
            # Rounded, so that 29 of 100 meets 29 whatever floating point makes of it.
            if (
                round(100 * self.passed / max(1, experiment.total), 9) < self.min_pass_rate
                and experiment.total
            ):
                found.append(f"the pass rate is under {self.min_pass_rate:g}%")
        elif self.baseline is None and self.passed < experiment.done:
            found.append(f"{units.plural(experiment.done - self.passed, 'run')} did not pass")
        return found

    @property
    def ok(self) -> bool:
        return not self.objections

    @property
    def sentence(self) -> str:
        against = f" against {self.baseline.name}" if self.baseline else ""
        if self.objections:
            return f"Failed{against}: {', and '.join(self.objections)}."
        met = ["no regression"] if self.baseline else []
        met += [] if self.min_pass_rate is None else [f"the pass rate is at least {self.min_pass_rate:g}%"]
        return f"Passed{against}: {', and '.join(met) or 'every run passed'}."


def plan_test(
    squad: Squad,
    cases: Sequence[Case],
    *,
    cases_file: str = "",
    tags: Sequence[str] = (),
    only_failed: bool = False,
    models: Mapping[str, str] | None = None,
    trials: int = 1,
    judge: str | None = None,
    variables: Mapping[str, str] | None = None,
    name: str = "",
    keys: Keys = None,
) -> PlannedTest:
    """Return the test of a squad's cases, or of those that have any of `tags`, or that failed last time."""
    chosen = _tagged(cases, tags) if tags else cases
    subset = [f"tagged {' or '.join(tags)}"] * bool(tags) + ["failed last time"] * only_failed
    design = designer.design(
        squad,
        [designer.as_it_is(squad, models)],
        chosen,
        designer.planning_client(keys),
        kind="test",
        trials=trials,
        judge=judge,
        variables=variables,
        name=name,
        cases_file=cases_file,
        subset=", ".join(subset),
    )
    return PlannedTest(squad, design, _failed_last_time(design, chosen) if only_failed else chosen)


def run_test(
    plan: PlannedTest,
    wait: Callable[[Work], object],
    *,
    baseline: str | None = None,
    path: Path | None = None,
    min_pass_rate: float | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    functions: Passed | None = None,
) -> Tested:
    """Run a test to its end. `wait` blocks until a piece of work has ended, and `path` is the squad's.

    An earlier squad's test, and the second runs of cases that seem to have broken, share its spending cap.
    """
    if min_pass_rate is not None and not (min_pass_rate == 0 or 1 <= min_pass_rate <= 100):
        raise InputError(
            "The lowest pass rate is a percentage from 1 to 100, or 0. Write 90 for nine in ten."
        )
    if not plan.cases:
        return Tested(
            _nothing_run(plan.design), min_pass_rate, notes=["No case failed last time, so none ran."]
        )
    left = max_cost

    def run(design: Design, cases: Sequence[Case]) -> Comparison | None:
        nonlocal left
        if left is not None and left <= 0 < (max_cost or 0):
            return None
        work = control.start(design, cases, concurrency=concurrency, max_cost=left, functions=functions)
        wait(work)
        left = None if left is None else left - queries.progress(work.id).spent
        return queries.load(work.id)

    before = None
    if baseline is not None and baselines.needs_running(baseline):
        with baselines.earlier_squad(baseline, plan.squad, path) as earlier:
            before = _earlier_result(run(baseline_design(earlier, baseline, plan), plan.cases), baseline)
    elif baseline is not None:
        before = baselines.stored(baseline)
    if before:
        _compatible(before, plan.design, plan.cases)
    if (result := run(plan.design, plan.cases)) is None:
        raise InputError("The baseline's test used up the spending cap. Give a higher one.")
    if before is None:
        return Tested(result, min_pass_rate)
    if doubtful := held_to(before, result).doubtful:
        run(second_run(plan.design, result.experiment, doubtful), [plan.cases[index] for index in doubtful])
    return held_to(before, result, min_pass_rate)


def held_to(before: Baseline, result: Comparison, min_pass_rate: float | None = None) -> Tested:
    """Return how a stored test stands against a baseline, with the second runs that have been made for it."""
    notes = _compatible(before, result.design, result.cases)
    then, now = before.runs_for(result.cases), baselines.runs_of(result)
    for test in pass_rates.second_runs(result.experiment):
        second = queries.load(test.id)
        for own, runs in baselines.runs_of(second).items():
            now[second.design.positions[own]] += runs
        notes += [test.note] * bool(test.note)
    doubtful = regressions.to_run_again(then, now) if result.experiment.status == "done" else []
    return Tested(result, min_pass_rate, before, regressions.changes(then, now), notes, doubtful)


def second_run(design: Design, test: Experiment, doubtful: Sequence[int]) -> Design:
    """Return the design that runs a test's doubtful cases once more."""
    subset = f"second run of {units.plural(len(doubtful), 'case')}"
    return _aside(design, subset, trials=1, second_run_of=test.id, positions=tuple(doubtful))


def _tagged(cases: Sequence[Case], tags: Sequence[str]) -> list[Case]:
    known = {fold(tag): tag for case in cases for tag in case.tags}
    if unknown := [tag for tag in tags if fold(tag) not in known]:
        cure = (
            f"The tags are {excerpt(', '.join(known.values()), 300)}." if known else "Give some `tags` first."
        )
        raise InputError(f"No case has the tag {excerpt(unknown[0])}. {cure}")
    wanted = set(map(fold, tags))
    return [case for case in cases if not wanted.isdisjoint(map(fold, case.tags))]


def _failed_last_time(design: Design, cases: Sequence[Case]) -> list[Case]:
    """Return the cases that did not pass in the latest test that ran each of them."""
    passed: dict[int, bool] = {}
    for experiment in queries.recent(_TESTS_LOOKED_AT, kind="test", squad_id=design.variants[0].squad.id):
        if experiment.simulated != design.simulated or (result := queries.load(experiment.id)).design.aside:
            continue
        for index, then in matched(cases, result.cases).items():
            if (cell := result.rows[then].cells[0]).runs:
                passed.setdefault(index, cell.passed == cell.runs)
        if len(passed) == len(cases):
            break
    if not passed:
        raise InputError(
            "These cases have not been tested yet, so none failed last time. Run them all first."
        )
    return [case for index, case in enumerate(cases) if not passed.get(index, True)]


def _nothing_run(design: Design) -> Comparison:
    experiment = Experiment(
        "", time.time(), "test", design.name, design.simulated, 0, 0, 0, None, "done", "", None, False, None
    )
    return Comparison(experiment, design, (), (), design.judge)


def _aside(design: Design, subset: str, **changes: object) -> Design:
    name = designer.checked_name(f"{design.name} ({subset})")
    return design.model_copy(update={"name": name, "subset": subset, "aside": True, **changes})


def baseline_design(earlier: Squad, given: str, plan: PlannedTest, keys: Keys = None) -> Design:
    """Return the same test of an earlier squad: today's cases, under today's grader."""
    design = plan.design
    known = {EVERY_AGENT, *(agent.id for agent in earlier.agents)}
    models = {agent: model for agent, model in design.variants[0].models.items() if agent in known}
    found = designer.design(
        plan.squad,
        [designer.as_it_is(earlier, models)],
        plan.cases,
        designer.planning_client(keys),
        kind="test",
        trials=design.trials,
        judge=design.judge or None,
        variables=design.variables,
        cases_file=design.cases_file,
    )
    return _aside(found, f"baseline {given}")


def _earlier_result(result: Comparison | None, given: str) -> Baseline:
    if result is None or result.experiment.status != "done" or result.experiment.outages:
        why = (result and result.experiment.note) or "Some of its runs were stopped, or met an outage."
        raise InputError(
            f"The test of {excerpt(given)} did not run to its end, so there is no baseline. {why}"
        )
    return baselines.of_result(result, "the previous version" if given == "previous" else given)


def _compatible(before: Baseline, design: Design, cases: Sequence[Case]) -> list[str]:
    """Raise if a baseline cannot tell anything of this test, and return what is worth knowing of it."""
    name = f"The baseline, {before.name},"
    if before.simulated != design.simulated:
        worlds = ("simulated", "real") if before.simulated else ("real", "simulated")
        raise InputError(f"{name} is {worlds[0]}, and this test is {worlds[1]}. Make both the same.")
    shared = sum(bool(runs) for runs in before.runs_for(cases).values())
    if not shared:
        raise InputError(f"{name} has run none of these cases. Give a test of the same cases.")
    notes = []
    if new := len(cases) - shared:
        notes.append(f"{name} lacks {units.plural(new, 'case')} of these, which cannot count as regressions.")
    if before.judge and design.judge and before.judge != design.judge:
        notes.append(f"{name} was judged by {before.judge}, and this test by {design.judge}.")
    if not before.graded_after:
        notes.append(f"{name} was scored the old way, and may have passed cases that fail in production.")
    return notes
