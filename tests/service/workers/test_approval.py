from elroi.service import approvals
from elroi.squad.loader import load_squad
from elroi.store.database import open_database
from elroi.store.reading import read_log
from tests import ROOT
from tests.support.teams import run_team, stored


def test_an_approval_outlasts_its_worker_and_another_runs_the_tool_once(workers):
    workers.start("one")
    paused = run_team(load_squad(ROOT / "squads/triage"), "Refund order 1001.")
    workers.processes["one"].kill()

    handle = approvals.decide(paused.run_id, True, by="cli")
    workers.start("two")

    assert "refunded $49" in stored(handle).root.output
    started = [event.call for event in read_log(open_database(), handle.id) if event.type == "tool_started"]
    assert started.count(paused.approvals[0].call.key) == 1
