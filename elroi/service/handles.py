"""What a caller holds while a run goes on without it."""

import asyncio
from concurrent.futures import Future, wait
from dataclasses import dataclass

from elroi.engine.trace import Trace
from elroi.service import background
from elroi.service.attaching import at_rest
from elroi.service.signals import stop
from elroi.store.database import Database


@dataclass(frozen=True)
class RunHandle:
    """Dropping a handle, or giving up a wait, does not stop the run."""

    id: str
    database: Database
    future: Future[Trace]
    """Gives the trace once the run is at rest (accepted, failed, paused…) and wholly stored."""

    def wait(self, timeout: float | None = None) -> Trace:
        return self.future.result(timeout)

    async def finished(self) -> Trace:
        return await asyncio.shield(asyncio.wrap_future(self.future))

    def stop(self) -> None:
        stop(self.id, self.database)

    def wait_or_stop(self) -> Trace:
        """Wait. Ctrl-C stops the run, and is raised again once that is stored."""
        try:
            # In short waits, since a lock is deaf to Ctrl-C on Windows.
            while not wait([self.future], timeout=0.5).done:
                continue
        except KeyboardInterrupt:
            self.stop()
            self.wait()
            raise
        return self.wait()


def attach(database: Database, run_id: str) -> RunHandle:
    """A handle on a run that was started elsewhere, in this process or another."""
    return RunHandle(run_id, database, background.submit(at_rest(database, run_id)))
