"""What workers add: throughput with one, two and four, the queue's delay, and the writes that a run costs.

It needs an empty Postgres database of its own: give its URL, or let the script start a server for the while.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.server import Behaviour, model_server
from benchmarks.workload import PROMPT, write_squad
from elroi import load_squad
from elroi.service.runs import start
from elroi.squad.schema import Squad
from elroi.store.database import open_database
from elroi.store.workers import list_workers
from tests.support.databases import Postgres, postgres_programs

CONCURRENCY = 2
CALL_SECONDS = 0.5
WAVES = 8

_WRITES = """
SELECT (SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables),
       txid_current(), pg_current_wal_insert_lsn() - '0/0', pg_database_size(current_database())
"""


@contextmanager
def workers(count: int, concurrency: int) -> Iterator[None]:
    command = [sys.executable, "-m", "elroi", "worker", "--concurrency", str(concurrency)]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(count)]
    try:
        while sum(worker.alive for worker in list_workers(open_database())) < count:
            if any(process.poll() is not None for process in processes):
                raise SystemExit("A worker could not start. Run `elroi worker` to see why.")
            time.sleep(0.2)
        # A worker signs in a little before it begins to poll.
        time.sleep(3)
        yield
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()


def seconds_for(squad: Squad, runs: int, *, queued: bool = True) -> float:
    os.environ["ELROI_QUEUE"] = str(int(queued))
    began = time.perf_counter()
    handles = [start(squad, PROMPT) for _ in range(runs)]
    if {handle.wait().status for handle in handles} != {"accepted"}:
        raise SystemExit("A run failed, so the figures would mean nothing.")
    return time.perf_counter() - began


def throughput(squad: Squad) -> None:
    rates = {}
    for count in random.sample((1, 2, 4), 3):
        with workers(count, CONCURRENCY):
            seconds_for(squad, count * CONCURRENCY)
            runs = count * CONCURRENCY * WAVES
            rates[count] = runs / seconds_for(squad, runs)
    print(f"One worker, {CONCURRENCY} runs at once: {rates[1]:.2f} runs a second")
    for count, at_least in ((2, 1.8), (4, 3.4)):
        ratio = rates[count] / rates[1]
        print(
            f"{count} workers: {ratio:.2f} × (goal: at least {at_least}) {'met' if ratio >= at_least else 'MISSED'}"
        )


def delay(squad: Squad) -> None:
    taken: dict[bool, list[float]] = {True: [], False: []}
    with workers(1, CONCURRENCY):
        for _ in range(10):
            for queued in random.sample(list(taken), 2):
                taken[queued].append(seconds_for(squad, 1, queued=queued))
    queued_ms, direct_ms = (median(seconds) * 1000 for seconds in taken.values())
    added = queued_ms - direct_ms
    verdict = "met" if added < 250 else "MISSED"
    print(f"A queued run takes {queued_ms / direct_ms:.2f} × the {direct_ms:.0f} ms of one in process")
    print(f"The queue adds {added:.0f} ms (goal: under 250) {verdict}")


def writes(squad: Squad, runs: int = 20) -> None:
    """One run at a time, which is the worst case: runs at once share their commits."""

    def counters() -> list[float]:
        # A connection reports its row counts when it closes, at the latest.
        open_database().engine.dispose()
        time.sleep(1)
        with open_database().read() as connection:
            return [float(value) for value in connection.exec_driver_sql(_WRITES).one()]

    before = counters()
    with workers(1, 1):
        seconds_for(squad, runs)
    rows, commits, log, size = ((late - early) / runs for early, late in zip(before, counters(), strict=True))
    print(
        f"A run writes {rows:.0f} rows in {commits:.0f} commits: {log / 1024:.0f} KB of WAL, {size / 1024:.0f} KB kept"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?")
    url = parser.parse_args().url
    with ExitStack() as stack:
        if url is None:
            server = Postgres(
                postgres_programs() or sys.exit("Postgres is not installed. Give a URL."), durable=True
            )
            stack.callback(server.remove)
            url = server.empty_database()
        env = stack.enter_context(model_server(Behaviour(seconds=CALL_SECONDS, steps=1)))
        os.environ.clear()
        os.environ.update(env, ELROI_DATABASE_URL=url)
        squad = load_squad(write_squad(Path(env["ELROI_HOME"])))
        print(f"A run is three calls of {CALL_SECONDS * 1000:.0f} ms, one after another.")
        throughput(squad)
        delay(squad)
        writes(squad)


if __name__ == "__main__":
    main()
