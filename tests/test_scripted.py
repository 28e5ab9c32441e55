"""A scripted reply is marked as one wherever it shows, and an improvised one is not."""

import json
import shutil

import pytest

import elroi
from elroi.experiments import queries
from elroi.experiments.reports.exports import FORMATS
from elroi.gateway.catalog import SCRIPTED_LABEL, SIMULATED_LABEL, answer_text, failure_label, unlabelled
from elroi.service.control import stop
from elroi.service.history import delete_runs, list_runs
from elroi.service.runs import load, start
from elroi.service.sharing import export_run
from elroi.sharing.importing import import_bundle
from elroi.store.database import open_database
from elroi.trace.report import describe
from tests import ROOT
from tests.support.browser import page_text
from tests.support.teams import wait_for


@pytest.fixture
def desk(tmp_path, monkeypatch):
    folder = tmp_path / "squads" / "desk"
    folder.mkdir(parents=True)
    (folder / "squad.yaml").write_text(
        "name: Desk\nagents: [{id: clerk, persona: I answer.}]\nexamples: [Hours?]"
    )
    (folder / "simulated.yaml").write_text("- {request: [Hours], reply: Nine to five.}")
    (folder / "cases.yaml").write_text("- Hours?\n- Prices?")
    monkeypatch.setenv("ELROI_SQUADS", str(folder.parent))
    return folder


@pytest.mark.parametrize(("prompt", "scripted"), [("Hours?", True), ("Prices?", False)])
def test_a_run_says_so_in_its_envelope_its_text_its_row_and_its_exports(desk, app_test, prompt, scripted):
    envelope = elroi.run(desk, prompt)
    run_id, text = envelope.request_id, answer_text(envelope)

    assert (envelope.scripted, "scripted" in envelope.model_dump()) == (scripted, scripted)
    assert text.startswith(SIMULATED_LABEL + SCRIPTED_LABEL) == scripted
    assert ("scripted" in failure_label(envelope)) == scripted
    assert unlabelled(text) == envelope.result.output
    shown = describe(load(run_id))
    assert (shown["scripted"], [call["scripted"] for call in shown["calls"]]) == (scripted, [scripted, False])
    assert ("Scripted" in page_text(app_test("runs"))) == scripted
    assert ("Scripted" in page_text(app_test("evals", view="review"))) == scripted

    bare = export_run(run_id, "json", contexts=False).data
    assert json.loads(bare).get("scripted", False) == scripted
    delete_runs([run_id])
    import_bundle(open_database(), bare, "bare.json")
    assert [run.scripted for run in list_runs()] == [scripted]


def test_a_reply_is_marked_while_it_streams_and_when_it_is_stopped_half_way(desk, app_test, monkeypatch):
    monkeypatch.setenv("ELROI_SIMULATOR_PACE", "100")
    handle = start(elroi.load_squad(desk), "Hours?")
    wait_for(handle.id, lambda trace: any(call.request for call in trace.calls.values()))
    assert "Running Simulated Scripted" in page_text(app_test("runs", run=handle.id))
    stop(handle.id)
    assert handle.wait(60).calls["c1"].raw is None

    bare = export_run(handle.id, "json", contexts=False).data
    assert b"I answer." not in bare
    delete_runs([handle.id])
    import_bundle(open_database(), bare, "bare.json")
    assert [(run.status, run.scripted) for run in list_runs()] == [("cancelled", True)]


def test_a_test_marks_the_trials_that_are_scripted_and_keeps_that_when_their_runs_go(desk, app_test):
    tested = elroi.test(desk)
    delete_runs([run.run_id for run in tested.runs])

    assert (tested.scripted, [run.scripted for run in tested.runs]) == (True, [True, False])
    assert FORMATS[".html"].write(queries.load(tested.id)).count(b"Scripted") == 2
    cards = page_text(app_test("evals"))
    assert ("1. Hours? Scripted" in cards, "2. Prices? score" in cards) == (True, True)
    cases = [page_text(app_test("compare", experiment=tested.id, case=number)) for number in "12"]
    assert ["Passed Scripted" in each for each in cases] == [True, False]
    assert "Scripted" in page_text(app_test("compare", view="history"))


def test_a_scripted_verdict_of_another_judge_marks_its_trial(desk):
    from elroi.experiments import control

    (desk / "simulated.yaml").write_text(
        "- {kind: judge, when: [Be strict], request: [Hours], reply: {score: 5, feedback: Vague.}}"
    )
    tested = elroi.test(desk)
    work = control.rejudge(tested.id, "simulated/other", criteria="Be strict.")
    work.wait()

    again = queries.load(tested.id, work.judge)

    assert (tested.scripted, again.experiment.scripted) == (False, True)
    assert [(trial.score == 5, trial.scripted) for trial in again.trials] == [(True, True), (False, False)]


@pytest.mark.parametrize(("prompt", "scripted"), [("Hours?", True), ("Prices?", False)])
def test_a_search_says_so(desk, prompt, scripted):
    (desk / "simulated.yaml").write_text("- {kind: diagnosis, request: [Hours], reply: {suspects: []}}")

    found = elroi.diagnose(elroi.run(desk, prompt).request_id, expected="Never.")

    assert (found.simulated, found.model_dump()["scripted"]) == (True, scripted)


def test_the_runs_of_an_earlier_release_are_marked_too(home):
    home.mkdir()
    shutil.copy(ROOT / "tests" / "fixtures" / "0.1.0" / "elroi.db", home)

    marks = {run.id: run.scripted for run in list_runs()}

    assert any(marks.values())
    assert marks == {run_id: load(run_id).scripted for run_id in marks}
    [experiment] = queries.recent()
    trials = queries.load(experiment.id).trials
    assert [trial.scripted for trial in trials] == [marks[trial.run_id] for trial in trials]
