"""Starts, resumes, stops and reads searches. Each function returns at once; `Work.wait` waits."""

import importlib
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, cast

from elroi.errors import InputError, NotFoundError
from elroi.experiments.control import checked_limits
from elroi.experiments.designer import planning_client, require_same_models, require_same_world
from elroi.experiments.driver import WorkLimits
from elroi.experiments.searches.lab import Halt, Lab, in_thread
from elroi.experiments.searches.search import Plan, R, Search, unpriced_models
from elroi.experiments.work import BEAT_SECONDS, Work
from elroi.models.client import ModelClient
from elroi.service.case_files import pinned
from elroi.service.jobs import Keys
from elroi.service.runs import checked_text
from elroi.squad.library.saving import own_file
from elroi.squad.loader import load_squad
from elroi.squad.schema import Squad
from elroi.store import experiments, searches
from elroi.store.database import Database, open_database, patiently
from elroi.store.deleting import delete_runs
from elroi.store.workers import is_stranded
from elroi.text import excerpt, units
from elroi.trace.experiment import Design, Experiment, Status
from elroi.trace.simulation import simulation_flags, simulation_words

_INTERRUPTED = (
    "The process that ran it is gone. Resume goes on from here, and pays for no finished call again."
)


@dataclass(frozen=True)
class Stored(Generic[R]):
    """A search as it stands now."""

    experiment: Experiment
    search: Search[R]
    about: str
    result: R
    doing: str
    share_done: float | None
    stranded: bool
    """Its runs wait in the queue, and no worker is alive."""

    @property
    def id(self) -> str:
        return self.experiment.id

    @property
    def spending(self) -> str:
        result, cap = self.result, self.experiment.max_cost
        pieces = [units.plural(result.runs, "run"), units.plural(result.calls, "call")]
        if result.tokens and not result.simulated:
            spent = f"{units.cost(result.cost)}{f' of {units.cost(cap)}' if cap else ''} spent"
            pieces.append("cost unknown" if result.cost is None else spent)
        return " · ".join(pieces)

    @property
    def labelled_spending(self) -> str:
        """What it has used, and whether that was simulated or scripted."""
        return " · ".join(filter(None, (self.spending, simulation_words(self.result))))

    @property
    def progress(self) -> str:
        waiting = "no worker is alive: start one with `elroi worker`" if self.stranded else ""
        return " · ".join(filter(None, (self.doing, self.spending, waiting)))


def start(
    plan: Plan[R], *, concurrency: int | None = None, max_cost: float | None = None, keys: Keys = None
) -> Work:
    """Store a search and start it. Raises, before anything is stored, if it cannot start."""
    database, client, search = open_database(), planning_client(keys), plan.search
    limits = _checked(search, plan.design, client, concurrency, max_cost)
    for case in plan.cases:
        checked_text(case.prompt, "The prompt")
    cases, files = pinned(plan.cases)
    add = partial(
        searches.add_search, kind=search.kind, about=plan.about, settings=search.model_dump(mode="json")
    )
    search_id = experiments.create_experiment(
        database, plan.design, cases, files=files.get, also=add, **vars(limits)
    )
    return _begin(database, load(search_id, type(search)), limits, client, keys)


def resume(
    name: str,
    kind: type[Search[R]] | None = None,
    *,
    concurrency: int | None = None,
    max_cost: float | None = None,
    keys: Keys = None,
) -> Work:
    """Go on with a search. Limits that are not given stay as they were."""
    database, client, stored = open_database(), planning_client(keys), load(name, kind)
    experiment, design = stored.experiment, design_of(stored.id)
    if experiment.status == "done":
        raise InputError(f"Search {experiment.id[:8]} has ended, so there is nothing to resume.")
    require_same_models(design, client)
    limits = _checked(
        stored.search,
        design,
        client,
        experiment.concurrency if concurrency is None else concurrency,
        experiment.max_cost if max_cost is None else max_cost,
    )
    return _begin(database, stored, limits, client, keys)


def stop(name: str) -> None:
    """Stop a search within a second, whichever process drives it."""
    database = open_database()
    experiments.ask_to_stop(database, searches.find_search(database, name).experiment.id)


def delete(name: str) -> None:
    """Delete a search with its runs."""
    database = open_database()
    search_id = searches.find_search(database, name).experiment.id
    experiments.delete_experiment(database, search_id)
    delete_runs(database, list(searches.runs_of(database, search_id)))


def load(name: str, kind: type[Search[R]] | None = None) -> Stored[R]:
    """Return the search whose id starts with `name`, finished or not. With `kind`, it must be of that kind."""
    database = open_database()
    record = searches.find_search(database, name)
    if kind and record.kind != kind.kind:
        raise NotFoundError(f"{excerpt(name)} was begun by {record.kind}, and not by {kind.kind}. Use that.")
    kind = kind or kind_named(record.kind)
    experiment, spent = record.experiment, searches.spending(database, record.experiment.id)
    facts = {
        "id": experiment.id,
        "status": experiment.status,
        "note": _INTERRUPTED if experiment.status == "interrupted" else experiment.note,
        **simulation_flags(experiment),
        "runs": spent.runs,
        "calls": spent.calls,
        "tokens": spent.tokens,
        "cost": spent.cost,
    }
    waiting = searches.runs_of(database, experiment.id, live=True) if database.is_postgres else {}
    return Stored(
        experiment,
        kind.model_validate(record.settings),
        record.about,
        cast(R, kind.result.model_validate(record.findings | facts)),
        record.doing,
        record.share_done,
        any(is_stranded(database, run_id) for run_id in list(waiting)[:1]),
    )


def design_of(search_id: str) -> Design:
    return experiments.load_design(open_database(), search_id)


def recent(
    kind: type[Search[R]], *, squad_id: str | None = None, about: str | None = None, limit: int = 1
) -> list[Stored[R]]:
    """Return the latest searches of a kind, newest first."""
    found = searches.list_searches(open_database(), kind.kind, squad_id=squad_id, about=about, limit=limit)
    return [load(search_id, kind) for search_id in found]


def file_to_edit(kind: type[Search[R]], squad: Squad | None, resumed: str | None) -> Path:
    """Return the file of a squad, or else of the one that a search began with. Raises if it may not be edited."""
    if squad is None:
        stored = load(resumed or "", kind)
        source = stored.search.source
        squad = load_squad(source) if source else design_of(stored.id).variants[0].squad
    return own_file(squad)


def kind_named(name: str) -> type[Search[Any]]:
    """Return the search that the module of this name defines."""
    found = vars(importlib.import_module(f"{__package__}.{name}")).values()
    return next(
        c for c in found if isinstance(c, type) and issubclass(c, Search) and vars(c).get("kind") == name
    )


def _checked(
    search: Search[R], design: Design, client: ModelClient, concurrency: int | None, max_cost: float | None
) -> WorkLimits:
    for model in search.models:
        require_same_world(design, client.resolve(model))
    limits = checked_limits(design, client, concurrency, max_cost)
    if max_cost is not None and (unpriced := unpriced_models(search, design, client)):
        raise InputError(
            f"The spending cap cannot be kept, since there is no price for {units.listed(unpriced)}. Give it "
            "under `prices` in config.yaml, or leave the cap out."
        )
    return limits


def _begin(
    database: Database, stored: Stored[R], limits: WorkLimits, client: ModelClient, keys: Keys
) -> Work:
    work = _Searching(
        database, stored.id, stored.search, partial(Lab, database, stored.id, limits, client, keys)
    )
    work.begin(experiments.claim(database, stored.id, **vars(limits)))
    return work


class _Searching(Work):
    """Keeps the heartbeat, while the search's algorithm runs in a thread of its own."""

    def __init__(
        self, database: Database, search_id: str, search: Search[Any], open_lab: partial[Lab]
    ) -> None:
        super().__init__(database, search_id)
        self._search, self._open_lab = search, open_lab
        self._lab: Lab | None = None

    def _work(self) -> tuple[Status, str]:
        lab = self._lab = patiently(self._open_lab)

        def search() -> None:
            findings = self._search.run(lab)
            if lab.halted:
                # What a library made of being refused is no result.
                raise lab.halted
            lab.report("", 1, findings)

        ended = in_thread(search)
        try:
            while not wait([ended], timeout=BEAT_SECONDS).done:
                if self._asked_to_stop():
                    self._abandon()
            ended.result()
        except Halt as halt:
            return halt.status, halt.note
        finally:
            lab.halt(Halt("stopped"))
        return "done", ""

    def _abandon(self) -> None:
        if self._lab:
            self._lab.halt(Halt("stopped"), at_once=True)
