"""Seeded random walks through the whole app. `make walk` takes long ones; see docs/development.md."""

import os
import shutil

import pytest

from elroi.service import history, runs
from elroi.trace.spec import Breakpoints
from tests import ROOT
from tests.support.traces import imported
from tests.support.walk import Walk

ACTIONS = int(os.environ.get("WALK_ACTIONS", "15"))
SEED = int(os.environ.get("WALK_SEED", "1"))
PRIVATE = "What the owner asked in private"

pytestmark = [pytest.mark.browser, pytest.mark.timeout(240 + 10 * ACTIONS)]


@pytest.fixture
def owners_runs(desk_library):
    """Gives the ids of runs: finished and pinned, at a breakpoint, private, and traced. A spent one is made anew."""
    shutil.copytree(ROOT / "squads" / "triage", desk_library.folder / "triage")
    squad, ids = desk_library.load("desk"), {}
    stops = Breakpoints(plan=True, before=squad.head.subagents, after=squad.head.subagents)
    prompts = {"finished": "Who pays for the lift?", "paused": "When is the meeting?", "private": PRIVATE}

    def current():
        statuses = {run.id: run.status for run in history.find_summaries(list(ids.values()))}
        for name, prompt in prompts.items():
            if ids.get(name) not in statuses or (name == "paused" and statuses[ids[name]] != "paused"):
                ids[name] = (
                    runs.start(squad, prompt, breakpoints=stops if name == "paused" else None).wait(60).run_id
                )
        if ids.get("traced") not in statuses:
            ids["traced"] = imported("agents_as_tools").run_id
        return ids

    history.pin(current()["finished"])
    return current


def walk(app, chromium, owners_runs, folders, *checks):
    user = Walk(chromium.open(app.url), SEED, owners_runs, folders)
    user.checks += [*checks, lambda page: no_traceback_in(app.log)]
    try:
        user.go(ACTIONS)
    finally:
        print("\n".join(user.log))


def no_traceback_in(log):
    assert "Traceback" not in log


def test_the_owner_breaks_nothing_makes_nothing_twice_and_loses_no_text(
    owners_runs, desk_library, home, start_app, chromium
):
    walk(start_app(), chromium, owners_runs, [desk_library.folder, home / "history"])


def test_a_visitor_also_changes_nothing_of_anothers_and_sees_nothing_private(
    owners_runs, desk_library, start_app, chromium
):
    def owners_things():
        traces = [runs.load(run.id) for run in history.list_runs(history.RunFilter(tenant="default"), None)]
        files = sorted(path for path in desk_library.folder.rglob("*") if path.is_file())
        return (
            [(trace.run_id, trace.seq, trace.status) for trace in traces],
            [run.id for run in history.list_runs(history.RunFilter(pinned=True))],
            [(path, path.read_bytes()) for path in files],
        )

    before = owners_things()

    def is_only_a_visitor(page):
        assert owners_things() == before
        shown = page.content()
        assert PRIVATE not in shown
        assert owners_runs()["private"][:8] not in shown

    walk(start_app("--view-only"), chromium, owners_runs, [], is_only_a_visitor)
