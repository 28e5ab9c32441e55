"""Waits for runs that are at work elsewhere. One query serves all that are being waited for."""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from sqlalchemy import select

from elroi.engine.folding import apply
from elroi.engine.trace import LIVE, Trace
from elroi.errors import StoreError
from elroi.service.jobs import Watch
from elroi.store.database import Database
from elroi.store.failures import UnavailableError
from elroi.store.journal import PATIENCE_SECONDS
from elroi.store.reading import Follower, load_run, mark_interrupted
from elroi.store.tables.runs import runs

T = TypeVar("T")

POLL_SECONDS = 0.04
WATCH_SECONDS = 0.1
_OWNER_CHECK_SECONDS = 1.0

_waiting: dict[Database, dict[asyncio.Event, str]] = {}
_pollers: dict[Database, asyncio.Task[None]] = {}


async def at_rest(database: Database, run_id: str) -> Trace:
    while True:
        rested = asyncio.Event()
        _waiting.setdefault(database, {})[rested] = run_id
        if database not in _pollers:
            _pollers[database] = asyncio.create_task(_poll(database))
        try:
            await rested.wait()
        finally:
            _waiting[database].pop(rested, None)
        trace = await _patiently(lambda: load_run(database, run_id))
        if not trace.live:
            return trace


async def watched_to_rest(database: Database, trace: Trace, watch: Watch) -> Trace:
    """Brings `trace` up to date event by event, as a run in this process would."""
    follower = Follower(database, trace.run_id)
    while True:
        for event in await _patiently(follower.new_events):
            if event.seq > trace.seq:
                apply(trace, event)
                watch(trace, event)
        if not trace.live:
            return trace
        await asyncio.sleep(WATCH_SECONDS)


async def _poll(database: Database) -> None:
    waiting, checked_at = _waiting[database], 0.0
    try:
        while asked := dict(waiting):
            check_owners = time.monotonic() - checked_at > _OWNER_CHECK_SECONDS
            checked_at = time.monotonic() if check_owners else checked_at
            try:
                live = await asyncio.to_thread(_still_live, database, set(asked.values()), check_owners)
            except StoreError:
                # Each waiter then reads its own run, and either rides the failure out or hears of it.
                live = set()
            for rested, run_id in asked.items():
                if run_id not in live:
                    rested.set()
            await asyncio.sleep(POLL_SECONDS)
    finally:
        del _pollers[database]


def _still_live(database: Database, run_ids: Collection[str], check_owners: bool) -> set[str]:
    if check_owners:
        mark_interrupted(database)
    with database.read() as connection:
        return set(
            connection.scalars(select(runs.c.id).where(runs.c.id.in_(run_ids), runs.c.status.in_(LIVE)))
        )


async def _patiently(read: Callable[[], T]) -> T:
    """The run goes on while Postgres restarts, and so must the wait for it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await asyncio.to_thread(read)
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.25)
