"""Holds each provider's limit on calls in flight across all workers.

A call takes a numbered ticket in Postgres, and goes ahead once fewer than the limit are before it. The tickets
of a dead worker go with its row. One task brings all of a worker's tickets up to date in one transaction.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import func, select

from elroi.errors import StoreError
from elroi.store.database import Database
from elroi.store.tables.team import slots

_TICKET_LOCK = 0x736C6F7473
_WAIT_SECONDS = 0.02
_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class _Ticket:
    provider: str
    limit: int
    admitted: asyncio.Event


class SharedSlots:
    """The models' `Slots`, on the runs' event loop."""

    def __init__(self, database: Database, worker_id: str) -> None:
        self._database, self._worker_id = database, worker_id
        self._tickets: dict[str, _Ticket] = {}
        self._changed = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def hold(self, provider: str, limit: int) -> AsyncIterator[None]:
        key = uuid4().hex
        ticket = self._tickets[key] = _Ticket(provider, limit, asyncio.Event())
        self._keeper = self._keeper or asyncio.create_task(self._keep_in_step())
        try:
            self._changed.set()
            await ticket.admitted.wait()
            yield
        finally:
            del self._tickets[key]
            self._changed.set()

    async def _keep_in_step(self) -> None:
        while True:
            self._changed.clear()
            tickets = dict(self._tickets)
            try:
                places = await asyncio.to_thread(self._exchange, tickets)
            except StoreError:
                # Postgres is away, or this worker was given up for dead and has yet to sign in again.
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            for key, ticket in tickets.items():
                if places.get(key, ticket.limit + 1) <= ticket.limit:
                    ticket.admitted.set()
            waiting = not all(ticket.admitted.is_set() for ticket in tickets.values())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _WAIT_SECONDS if waiting else None)

    def _exchange(self, tickets: Mapping[str, _Ticket]) -> dict[str, int]:
        """Makes this worker's rows those of `tickets`, and gives the place of each in its provider's line."""
        mine = slots.c.worker_id == self._worker_id
        place = func.row_number().over(partition_by=slots.c.provider, order_by=slots.c.ticket).label("place")
        lines = select(slots.c.id, slots.c.worker_id, place).subquery()
        query = select(lines.c.id, lines.c.place).where(lines.c.worker_id == self._worker_id)
        with self._database.write() as connection:
            # Tickets are of no use after a crash of the server, so nothing waits for its disk.
            connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
            connection.execute(slots.delete().where(mine, slots.c.id.not_in(tickets)))
            places = dict(connection.execute(query).tuples().all())
            if new := [key for key in tickets if key not in places]:
                # Numbers must be seen in the order in which they are drawn.
                connection.execute(select(func.pg_advisory_xact_lock(_TICKET_LOCK)))
                last = connection.scalar(select(func.max(slots.c.ticket))) or 0
                rows = [
                    {
                        "id": key,
                        "worker_id": self._worker_id,
                        "provider": tickets[key].provider,
                        "ticket": number,
                    }
                    for number, key in enumerate(new, last + 1)
                ]
                connection.execute(slots.insert(), rows)
                places = dict(connection.execute(query).tuples().all())
        return places
