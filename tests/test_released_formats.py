"""What each release stored must open whole in every later one. The files in fixtures/ never change."""

import json
import shutil

import pytest

from elroi.analysis.blame import blame
from elroi.experiments import queries
from elroi.service.forking import fork
from elroi.service.resuming import resume
from elroi.service.runs import load
from elroi.sharing.importing import import_bundle
from elroi.squad.loader import load_squad
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from elroi.store.pins import playlist
from elroi.trace.report import describe
from tests import ROOT
from tests.support.teams import stored


@pytest.fixture(params=sorted((ROOT / "tests" / "fixtures").glob("[0-9]*")), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def shown(release):
    """By a name for each run, what `elroi show --json` gave in that release."""
    return json.loads((release / "shown.json").read_text())


def keys_of(old, new):
    """`new`, without the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(keys_of, old, new))
    return new


def reads_as_it_did(old):
    new = json.loads(json.dumps(describe(load(old["envelope"]["request_id"]))))
    return keys_of(old, new) == old


def can_be_debugged(run_id):
    assert blame(load(run_id), "Einstein").origins[0].execution.agent.id == "buscador"
    fixed = stored(fork(run_id, "s2", output="Jack Kerouac e Liza Minnelli."))
    assert (fixed.step("s1").reused, "Einstein" in fixed.root.output) == (True, False)


def test_its_database_opens_whole_and_its_runs_go_on(release, shown, home):
    home.mkdir()
    shutil.copy(release / "elroi.db", home)
    ids = {name: run["envelope"]["request_id"] for name, run in shown.items()}

    assert [name for name, run in shown.items() if not reads_as_it_did(run)] == []
    assert set(ids.values()) < {run.id for run in list_runs(open_database())}
    assert len(playlist(open_database(), "condominio")) == 1
    assert [summary.passed for summary in queries.load(queries.recent()[0].id).summaries] == [1, 1]
    can_be_debugged(ids["story"])
    resumed = stored(resume(ids["paused"]))
    assert [call.kind for call in resumed.calls.values()] == [
        "plan",
        "step",
        "step",
        "step",
        "answer",
        "judge",
    ]


def test_its_export_imports_whole(release, shown):
    imported = import_bundle(open_database(), (release / "story.json").read_bytes(), "story.json")

    assert reads_as_it_did(shown["story"])
    can_be_debugged(imported.run_id)


def test_its_squad_means_what_it_did(release, shown):
    assert load_squad(release / "squad.yaml").version == shown["story"]["squad_version"]
