"""Puts a run to work: a new one, or one that had come to rest."""

import time
from collections.abc import Sequence
from uuid import uuid4

from elroi.engine import events
from elroi.engine.folding import extend, fold
from elroi.engine.spec import RunSpec
from elroi.engine.trace import Trace
from elroi.service.handles import RunHandle
from elroi.service.jobs import Job, Keys, Watch
from elroi.store.database import Database, open_database
from elroi.store.writing import amend_run, create_run


def launch(
    spec: RunSpec,
    *,
    keys: Keys = None,
    watch: Watch | None = None,
    run_id: str | None = None,
    idempotency_key: str | None = None,
) -> RunHandle:
    """Returns once the run is stored. Raises `RunExistsError` for an id or a key that is taken."""
    database = open_database()
    created = events.RunCreated(run_id=run_id or str(uuid4()), spec=spec, seq=1, at=time.time())
    trace = fold([created])
    future = Job(database, trace, keys, watch).launch(
        lambda owner: create_run(database, trace, [created], owner=owner, idempotency_key=idempotency_key)
    )
    return RunHandle(trace.run_id, database, future)


def relaunch(
    database: Database,
    trace: Trace,
    first: Sequence[events.Event],
    *,
    keys: Keys = None,
    watch: Watch | None = None,
) -> RunHandle:
    """Go on with a run that is at rest, after the events in `first`. Of two who try at once, one is refused."""
    log = [extend(trace, event) for event in (*first, events.RunQueued())]
    future = Job(database, trace, keys, watch).launch(
        lambda owner: amend_run(database, trace, log, owner=owner, queued=False)
    )
    return RunHandle(trace.run_id, database, future)
