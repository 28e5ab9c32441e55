import io
import json
import threading
import time
import zipfile
from datetime import date, timedelta

import pytest

from benchmarks.seeding import copy_runs
from elroi.service.forking import fork
from elroi.service.runs import start
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs
from elroi.store.listing import count_runs, list_runs
from elroi.store.pins import pin
from elroi.store.tables import events, runs
from elroi.ui.history.actions import bundles
from tests.support.browser import button, listed_runs, page_text, press
from tests.support.loopback import Fail, Say, plan
from tests.support.teams import make_squad, run_team, stored, wait_for


def labels(page):
    return [button.label for button in page.button]


def alone(prompt="Hello.", **options):
    return run_team(make_squad((), **options.pop("squad", {})), prompt, **options).run_id


def test_an_empty_page_says_what_to_do(app_test):
    assert "No runs yet Send a prompt in the Playground" in page_text(app_test("runs"))


def test_search_and_each_filter_find_their_runs(app_test, crew):
    crew.says(boss=["Foi em março.", Fail(401), "Fine."])
    old = alone("Quando foi a INAUGURAÇÃO?", models={"*": "openai/gpt-4o"})
    failed = alone("A discount of 100%", tenant="acme")
    simulated = alone(squad={"id": "other"}, models={"*": "simulated/fast"})
    with open_database().write() as connection:
        connection.execute(runs.update().where(runs.c.id == old).values(created_at=time.time() - 10 * 86_400))
    pin(open_database(), old)
    page = app_test("runs")
    assert listed_runs(page) == [simulated, failed, old]
    assert page_text(page).count("Pinned") == 1
    assert page.selectbox(key="filter.squad").options == ["All squads", "Team (other)", "Team (team)"]

    for words, found in {
        "inauguracao marco": [old],
        "%": [failed],
        "401": [failed],
        failed[:8]: [failed],
        "_": [failed],
        "": listed_runs(page),
    }.items():
        assert listed_runs(page.text_input(key="filter.search").set_value(words).run()) == found
    for name, value, found in [
        ("squad", "other", [simulated]),
        ("status", "failed", [failed]),
        ("model", "openai/gpt-4o", [old]),
        ("tenant", "acme", [failed]),
        ("kind", "pinned", [old]),
        ("source", "real", [failed, old]),
        ("time", "7d", [simulated, failed]),
    ]:
        assert listed_runs(page.selectbox(key=f"filter.{name}").set_value(value).run()) == found
        assert list(page.query_params) == [name]
        page.selectbox(key=f"filter.{name}").set_value("")

    day = date.fromtimestamp(time.time() - 10 * 86_400)
    page.selectbox(key="filter.time").set_value("dates").run()
    assert listed_runs(page.date_input[0].set_value((day - timedelta(days=1), day)).run()) == [old]


@pytest.mark.parametrize(
    ("params", "count"),
    [
        ({"squad": "gone"}, 0),
        ({"search": "\0'; --"}, 0),
        ({"p": "9" * 5000, "status": "nonsense"}, 1),
        ({"p": "-1", "time": "dates", "from": "0001-01-01", "to": "tomorrow"}, 1),
    ],
)
def test_an_odd_address_is_no_error(app_test, crew, params, count):
    alone()
    page = app_test("runs", **params)
    assert len(listed_runs(page)) == count
    if not count:
        assert len(listed_runs(press(page, "filter.clear"))) == 1


def test_pages_hold_every_run_once_and_a_new_filter_starts_at_the_first(app_test, crew):
    alone()
    copy_runs(open_database(), 29)
    page = app_test("runs")
    first = listed_runs(page)
    second = listed_runs(press(page, "runs.next"))

    assert first + second == [run.id for run in list_runs(open_database())]
    assert "26–30 of 30 runs" in page_text(page)
    assert button(page, "runs.next").disabled
    assert listed_runs(page.selectbox(key="filter.status").set_value("accepted").run()) == first


def test_simulated_forked_and_edited_runs_are_marked_and_no_price_is_not_free(app_test, crew):
    crew.says(plan=plan(("a", "One.")))
    parent = run_team(make_squad(), models={"*": "openai/no-price"})
    words = page_text(app_test("runs"))
    assert "unknown" in words
    assert not any(mark in words for mark in ("Fork", "Edited", "Simulated", "$0"))

    stored(fork(parent.run_id, "s1", output="By hand."))
    alone(models={"*": "simulated/fast"})
    words = page_text(app_test("runs"))
    assert ["Fork Edited" in words, words.count("Edited"), "Simulated" in words] == [True, 1, True]


def test_a_run_under_way_has_no_totals_yet_and_cannot_be_deleted(app_test, crew):
    release = threading.Event()
    crew.says(boss=Say(hold=release))
    handle = start(make_squad(()), "Wait.")
    wait_for(handle.id, lambda trace: trace.calls)
    page = app_test("runs").checkbox(key="runs.all").check().run()
    release.set()
    handle.wait(60)

    assert "Running – – – –" in page_text(page)
    assert "Delete" not in labels(page)
    assert "Delete" in labels(page.run())


def test_deleting_asks_first_and_takes_only_what_is_ticked(app_test, crew):
    kept, *doomed = (alone() for _ in range(3))
    page = app_test("runs")
    page.session_state["runs.ticked"] = set(doomed)
    press(page.run(), "runs.delete").button(key="runs.keep").click().run()
    assert count_runs(open_database()) == 3

    press(page, "runs.delete").button(key="runs.confirm").click().run()
    assert listed_runs(page) == [kept]
    assert "Deleted 2 runs." in page_text(page)


def test_an_audience_can_neither_delete_nor_import(app_test, crew, monkeypatch):
    run_id = alone()
    pin(open_database(), run_id)
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    page = app_test("runs").checkbox(key="runs.all").check().run()

    assert labels(page) == ["Rerun from scratch"]
    assert not page.get("file_uploader")
    assert "Delete" not in labels(app_test("runs", run=run_id))


def test_a_rerun_is_a_new_run_and_opens(app_test, crew):
    first = alone("Again.")
    press(app_test("runs", run=first[:8]), "runs.rerun")
    second = list_runs(open_database())[0]

    assert (second.id != first, second.prompt) == (True, "Again.")
    wait_for(second.id, lambda trace: trace.status == "accepted")
    assert crew.asked == ["boss", "boss"]


def test_a_missing_run_has_a_way_back_and_a_damaged_one_can_be_deleted(app_test, crew):
    assert "All runs There is no run" in page_text(app_test("runs", run="abcdef"))
    run_id = alone()
    with open_database().write() as connection:
        connection.execute(events.update().values(data="{"))
    page = app_test("runs", run=run_id)
    assert "is damaged" in page_text(page)

    press(page, "runs.delete").button(key="runs.confirm").click().run()
    assert "No runs yet" in page_text(page)


def test_downloaded_runs_can_be_imported_and_a_bad_file_is_named(app_test, crew):
    ids = [alone(), alone()]
    archive = zipfile.ZipFile(io.BytesIO(bundles(ids)))
    files = [(name, archive.read(name), "application/json") for name in archive.namelist()]
    assert all(json.loads(data) for _, data, _ in files)
    delete_runs(open_database(), ids)

    page = app_test("runs")
    page.file_uploader[0].set_value([*files, ("notes.json", b"[1, 2", "application/json")]).run()
    assert listed_runs(page) == ids[::-1]
    assert "notes.json" in page_text(page)
