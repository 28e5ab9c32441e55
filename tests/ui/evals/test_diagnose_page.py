import json
import threading

import elroi
from elroi.experiments.searches import control
from elroi.experiments.searches.diagnose import Diagnosis
from elroi.ui.evals.searches import panel
from tests.experiments.searches.test_diagnose import CHAIN, squad_of, suspects, world
from tests.support.browser import button, page_text, press, source_key
from tests.support.loopback import Fail, Say
from tests.support.teams import run_team

CASES = json.dumps([{"prompt": "<b>Go.</b>", "checks": [{"not_contains": "WRONG"}]}])


def ended(server, app, key):
    press(app, key)
    server.wait_until(lambda: not control.recent(Diagnosis)[0].experiment.live)
    return page_text(app.run())


def test_a_tests_failures_are_explained_after_an_outage_and_a_resume(server, app_test):
    world(server, suspects("c"), lambda name, request: name == "b")
    squad_of(CHAIN, **{"cases.yaml": CASES})
    tested = elroi.test("squads/team")
    app = app_test("evals")
    assert "Diagnose: about 9 runs and 2 questions" in page_text(app)

    server.script(Fail(401))
    assert "resume the search" in ended(server, app, "diagnose.start")
    text = ended(server, app, "search.diagnose.resume")
    assert "Confirmed b" in text and "failed three times" in text
    assert "Confirmed b" in page_text(app_test("compare", experiment=tested.id))

    assert "Confirmed" not in page_text(press(app, "search.diagnose.delete").run())


def test_an_accepted_run_is_diagnosed_by_what_it_should_have_said_and_by_its_owner_alone(
    server, app_test, monkeypatch
):
    world(server, suspects("b"), lambda name, request: name == "b")
    run_id = run_team(squad_of(CHAIN)).run_id
    app = app_test("runs", run=run_id, tab="diagnose")
    assert "Write what it should have said" in page_text(press(app, "diagnose.start"))

    app.text_area(key=f"diagnose.expected.{run_id}").set_value("It is right.")
    assert "Confirmed b" in ended(server, app, "diagnose.start")

    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    app = app_test("runs", run=run_id, tab="diagnose")
    assert "Confirmed" not in page_text(app)
    assert "diagnose.start" not in map(source_key, app.button)


def test_a_diagnosis_that_ends_while_the_page_is_drawn_leaves_its_button_enabled(
    server, app_test, monkeypatch
):
    world(server, suspects("b"), lambda name, request: name == "b")
    run_id = run_team(squad_of(CHAIN)).run_id
    app = app_test("runs", run=run_id, tab="diagnose")
    app.text_area(key=f"diagnose.expected.{run_id}").set_value("It is right.")
    go_on, latest = threading.Event(), panel.latest
    server.script(Say("Late.", hold=go_on))
    assert button(press(app, "diagnose.start"), "diagnose.start").disabled

    def read_and_let_it_end(*arguments, **options):
        stored = latest(*arguments, **options)
        go_on.set()
        server.wait_until(lambda: not control.recent(Diagnosis)[0].experiment.live)
        return stored

    monkeypatch.setattr(panel, "latest", read_and_let_it_end)
    text = page_text(app.run())
    # A search that is drawn as live is watched, and its end redraws the page.
    is_watched = "search.diagnose.stop" in map(source_key, app.button)
    assert button(app, "diagnose.start").disabled == is_watched, text
