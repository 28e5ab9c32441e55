"""Stops and pauses runs, whichever process has them."""

from contextlib import suppress

from sqlalchemy import func

from elroi.engine.events import RunEnded
from elroi.engine.folding import extend
from elroi.engine.trace import LIVE
from elroi.service.jobs import signal_here
from elroi.store.database import Database, open_database
from elroi.store.reading import load_run
from elroi.store.tables.runs import runs
from elroi.store.writing import RunChangedError, amend_run


def stop(run_id: str, database: Database | None = None) -> None:
    """Ends the run within a second, and keeps what it has. A run that has ended stays as it is."""
    _signal(database or open_database(), run_id, "stop")


def pause(run_id: str, database: Database | None = None) -> None:
    """The calls in flight end, and no other starts."""
    _signal(database or open_database(), run_id, "pause")


def _signal(database: Database, run_id: str, control: str) -> None:
    signal_here(run_id, control)
    while not _tell_owner(database, run_id, control):
        trace = load_run(database, run_id)
        if not trace.live and (trace.status, control) != ("paused", "stop"):
            return
        # Nobody is at work on it: it is paused, or waits in the queue.
        with suppress(RunChangedError):
            ending = extend(trace, RunEnded(status="cancelled" if control == "stop" else "paused"))
            amend_run(database, trace, [ending])
            return


def _tell_owner(database: Database, run_id: str, control: str) -> bool:
    owned = runs.update().where(runs.c.id == run_id, runs.c.status.in_(LIVE), runs.c.owner.is_not(None))
    # A pause never takes the place of a stop that has yet to be heard.
    word = control if control == "stop" else func.coalesce(runs.c.control, control)
    with database.write() as connection:
        return connection.execute(owned.values(control=word)).rowcount > 0
