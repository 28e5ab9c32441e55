"""A squad's pass rate by version, from its stored tests."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from elroi.errors import NotFoundError, StoreError
from elroi.store import experiments, trials
from elroi.store.database import open_database
from elroi.trace.experiment import Design, Experiment

MOST_TESTS = 60


@dataclass(frozen=True)
class PassRate:
    test: Experiment
    design: Design
    passed: int

    @property
    def version(self) -> str:
        return self.design.variants[0].squad_version

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.design.variants[0].routing.values()))

    @property
    def is_whole(self) -> bool:
        """Whether it ran all of the squad's cases to the end."""
        return self.test.complete and not self.design.subset and self.test.status != "halted"


def tests_of(squad_id: str) -> list[PassRate]:
    """Return a squad's latest tests, newest first, without the damaged ones and those that only served a baseline."""
    return [rate for rate in _latest(squad_id) if not rate.design.aside]


def baselines_of(squad_id: str) -> list[PassRate]:
    """Return the tests of a squad's earlier versions that were run only to be a baseline, newest first."""
    return [rate for rate in _latest(squad_id) if rate.design.aside and not rate.design.second_run_of]


def second_runs(test: Experiment) -> list[Experiment]:
    """Return the tests that ran a test's doubtful cases again, oldest first."""
    later = _latest(test.squad_id, since=test.created_at)
    return [rate.test for rate in reversed(later) if rate.design.second_run_of == test.id]


def _latest(squad_id: str, since: float = 0) -> list[PassRate]:
    database = open_database()
    stored = experiments.list_experiments(database, MOST_TESTS, kind="test", squad_id=squad_id)
    tests = [test for test in stored if test.created_at >= since]
    passed, found = trials.count_passed(database, [test.id for test in tests]), []
    for test in tests:
        with suppress(StoreError, NotFoundError):
            found.append(PassRate(test, experiments.load_design(database, test.id), passed.get(test.id, 0)))
    return found


def by_version(rates: Sequence[PassRate]) -> list[PassRate]:
    """Return the latest whole test of each version on each set of models. `rates` come newest first."""
    found: dict[object, PassRate] = {}
    for rate in rates:
        if rate.is_whole:
            found.setdefault((rate.version, rate.models), rate)
    return list(found.values())
