"""Several processes on one database, and processes that die."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from elroi.service.resuming import resume
from elroi.service.runs import load
from elroi.squad.writer import squad_to_yaml
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from elroi.store.reading import read_log
from tests.support.loopback import Say, plan
from tests.support.teams import make_squad, stored


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "squad.yaml").write_text(squad_to_yaml(make_squad()))
    started = []

    def run():
        command = [sys.executable, "-m", "elroi", "run", "team", "Go.", "--json"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def stuck_at_b(crew):
    return crew.says(
        plan=plan(("a", "One"), ("b", "Two", ["s1"])), b=[Say("Late.", hold=threading.Event()), None]
    )


def test_a_killed_run_shows_as_interrupted_and_resumes_where_it_was(stuck_at_b, launch):
    process = launch()
    stuck_at_b.wait_for("b")
    [run] = list_runs(open_database())
    process.send_signal(signal.SIGSTOP)
    assert (run.status, load(run.id).status) == ("running", "running")

    process.kill()
    process.wait()

    assert [run.status for run in list_runs(open_database())] == ["interrupted"]
    assert stored(resume(run.id)).status == "accepted"
    assert stuck_at_b.asked == ["plan", "a", "b", "b", "boss"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_cancels_cleanly(stuck_at_b, launch, number):
    process = launch()
    stuck_at_b.wait_for("b")

    process.send_signal(number)
    output, errors = process.communicate()

    assert (process.returncode, "Traceback" in errors) == (1, False)
    trace = load(json.loads(output)["request_id"])
    assert (trace.status, trace.step("s1").status) == ("cancelled", "done")


def test_several_processes_start_together_on_an_empty_database(database_url, launch):
    processes = [launch() for _ in range(4)]

    results = [process.communicate() for process in processes]

    assert [process.returncode for process in processes] == [0] * 4, results
    for output, _ in results:
        log = read_log(open_database(), json.loads(output)["request_id"])
        assert [event.seq for event in log] == list(range(1, len(log) + 1))
        assert log[-1].status == "accepted"
