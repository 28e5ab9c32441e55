import threading
from uuid import uuid4

import pytest

from elroi.service import runs
from elroi.sharing.exports import export_run
from elroi.sharing.importing import import_bundle
from elroi.squad.writer import squad_to_yaml
from elroi.store import pins
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs, prunable
from elroi.store.listing import ALL_RUNS, count_runs
from elroi.store.writing import create_run
from elroi.trace.events import RunCreated
from elroi.trace.fold import fold
from elroi.trace.spec import RunSpec
from tests.support.browser import page_text, press, source_key
from tests.support.loopback import Fail, Say, plan, verdict
from tests.support.teams import make_squad, run_team, wait_for

QUESTION = "Who opened it?"


@pytest.fixture
def squad(tmp_path):
    squad = make_squad(("a",), {}, examples=[QUESTION])
    (tmp_path / "squads" / "team").mkdir(parents=True)
    (tmp_path / "squads" / "team" / "squad.yaml").write_text(squad_to_yaml(squad), encoding="utf-8")
    return squad


def param(app, name):
    value = app.query_params.get(name)
    return value[0] if isinstance(value, list) else value


def at_rest(app):
    wait_for(param(app, "run"), lambda trace: not trace.live)
    app.run()
    assert not app.exception
    return page_text(app)


def keys(app):
    return [source_key(button) for button in app.button]


def pinned(squad, prompt=QUESTION, **options):
    run_id = run_team(squad, prompt, **options).run_id
    pins.pin(open_database(), run_id)
    return run_id


def test_a_conversation_goes_on_until_a_new_one_starts(app_test, crew, squad):
    crew.says(judge=[verdict(40), verdict(91)])
    app = app_test("present", squad="team")

    text = at_rest(press(app, "present.example.0"))
    assert all(words in text for words in ("boss says 2.", "91 out of 100", "asked for a better answer"))

    assert f"Earlier: {QUESTION} Shorter" in at_rest(app.chat_input[0].set_value("Shorter").run())
    assert f"User: {QUESTION}" in crew.requests("boss")[-1].user
    assert "Nota do juiz 91 de 100" in page_text(press(app, "present.language"))

    at_rest(press(app, "present.new").chat_input[0].set_value("Outra coisa").run())
    assert QUESTION not in crew.requests("boss")[-1].user
    assert (param(app, "lang"), count_runs(open_database())) == ("pt", 3)


def test_a_failure_is_one_calm_sentence_and_trying_again_keeps_what_was_done(app_test, crew, squad):
    pinned(squad, "Another question")
    crew.says(plan=plan(("a", "Find")), boss=[Fail(401, "Incorrect API key."), "At last."])
    app = app_test("present", squad="team")

    text = at_rest(press(app, "present.example.0"))

    assert "could not reach its AI service" in text
    assert "API key" not in text
    assert "present.recorded" not in keys(app)
    assert "At last." in at_rest(press(app, "present.again"))
    assert len(crew.requests("a")) == 1


def test_after_three_rejections_trying_again_starts_afresh(app_test, crew, squad):
    crew.says(judge=[verdict(10)] * 3 + [verdict(80)])
    app = app_test("present", run=run_team(squad).run_id)

    assert "did not accept any of the answers" in page_text(app)
    assert "80 out of 100" in at_rest(press(app, "present.again"))


def test_a_stopped_run_continues(app_test, crew, squad):
    never = threading.Event()
    crew.says(boss=[Say("Slow", hold=never), "Quick."])
    app = press(app_test("present", squad="team"), "present.example.0")
    crew.wait_for("boss")

    assert app.chat_input[0].disabled
    assert "was stopped" in at_rest(press(app, "present.stop"))
    assert "Quick." in at_rest(press(app, "present.again"))
    never.set()


@pytest.mark.parametrize("trouble", ["fails", "cannot start"])
def test_the_pinned_replay_is_offered_and_never_swapped_in(app_test, crew, squad, home, trouble):
    crew.says(boss=["The recorded answer.", Fail(401, "No.")])
    recording = pinned(squad, "who opened it")
    if trouble == "cannot start":
        (home / "config.yaml").write_text("providers: [")
    app = press(app_test("present", squad="team"), "present.example.0")
    text = at_rest(app) if trouble == "fails" else page_text(app)

    assert ("could not reach" if trouble == "fails" else "cannot start right now") in text
    assert "The recorded answer." not in text
    before = (len(crew.asked), count_runs(open_database()))
    press(app, "present.recorded")
    for _ in range(3):
        press(app, "present.step")

    assert (param(app, "run"), param(app, "replay")) == (recording, "1")
    assert all(words in page_text(app) for words in ("Replay of a run from", "The recorded answer."))
    assert (len(crew.asked), count_runs(open_database())) == before


def test_the_recording_is_offered_as_soon_as_a_provider_is_asked_again(app_test, crew, squad):
    release = threading.Event()
    crew.says(boss=["The recorded answer.", Fail(500, "Busy."), Say("Late.", hold=release)])
    recording = pinned(squad)
    app = press(app_test("present", squad="team"), "present.example.0")
    live = wait_for(param(app, "run"), lambda trace: any(call.retries for call in trace.calls.values()))

    assert live.live and param(press(app.run(), "present.recorded"), "run") == recording
    release.set()
    wait_for(live.run_id, lambda trace: not trace.live)


def test_a_follow_up_is_not_offered_the_recording_of_another_conversation(app_test, crew, squad):
    pinned(squad, "Shorter", after=run_team(squad, "A poem").run_id)
    turns = [run_team(squad, prompt).run_id for prompt in ("A recipe", "A poem")]
    crew.says(boss=Fail(401, "No."))

    apps = [app_test("present", run=run_team(squad, "Shorter", after=turn).run_id) for turn in turns]

    assert ["present.recorded" in keys(app) for app in apps] == [False, True]


def test_pins_are_a_playlist_that_outlives_pruning(app_test, squad):
    database, loose = open_database(), run_team(squad).run_id
    first, second = pinned(squad, "First"), run_team(squad, "Second").run_id
    run_view = press(app_test("runs", run=second), "run.pin")
    pins.pin(database, first)
    assert prunable(database, ALL_RUNS) == [loose]

    app = app_test("present", squad="team")
    assert [key for key in keys(app) if ".pin." in key] == [f"present.pin.{first}", f"present.pin.{second}"]
    press(app, f"present.pin.{first}").button("present.next").click().run()
    assert param(app, "run") == second
    assert "present.next" not in keys(app)
    assert "Simulated" in page_text(app)

    press(run_view, "run.pin")
    delete_runs(database, [first])
    assert pins.playlist(database, "team") == []


def test_an_audience_cannot_pin(app_test, squad, monkeypatch):
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")

    buttons = keys(app_test("runs", run=run_team(squad).run_id))

    assert "run.replay" in buttons
    assert "run.pin" not in buttons


def test_a_link_to_nothing_has_a_way_on(app_test, squad):
    assert "That run is not here any more. Try asking" in page_text(
        app_test("present", squad="team", run="abcd")
    )

    app = app_test("present", squad="gone")
    assert "That squad is not available." in page_text(app)
    assert "present.example.0" in keys(press(app, "present.squad.team"))


def test_a_run_whose_squad_is_gone_still_shows_and_takes_a_follow_up(app_test, squad):
    app = app_test("present", run=run_team(squad.model_copy(update={"id": "gone"})).run_id)

    assert "out of 100" in at_rest(app.chat_input[0].set_value("More").run())
    assert runs.load(param(app, "run")).squad.id == "gone"


def test_a_placeholder_is_asked_for(app_test, crew, squad, tmp_path):
    squad = squad.with_agent("boss", description="I am boss. I love {topic}.")
    text = squad_to_yaml(squad.model_copy(update={"variables": {"topic": None}}))
    (tmp_path / "squads" / "team" / "squad.yaml").write_text(text, encoding="utf-8")
    app = app_test("present", squad="team")

    at_rest(app.text_input[0].set_value("bees").run().button("present.example.0").click().run())

    assert "I love bees." in crew.requests("boss")[0].system


def test_a_run_that_no_worker_will_take_does_not_spin(app_test, squad):
    recording = pinned(squad)
    created = RunCreated(run_id=str(uuid4()), spec=RunSpec(squad=squad, prompt=QUESTION), seq=1)
    create_run(open_database(), fold([created]), [created], queued=True)

    app = app_test("present", run=created.run_id)

    assert "no worker is running" in page_text(app)
    assert param(press(app, "present.recorded"), "run") == recording


def test_a_run_imported_without_contexts_opens_and_replays(app_test, squad, tmp_path, monkeypatch):
    run_id = run_team(squad.model_copy(update={"id": "theirs"})).run_id
    bundle = export_run(open_database(), run_id, "json", contexts=False)
    monkeypatch.setenv("ELROI_HOME", str(tmp_path / "elsewhere"))
    import_bundle(open_database(), bundle.data, bundle.name)

    assert not app_test("runs", run=run_id, tab="inspector").exception
    assert "Replay of a run" in page_text(app_test("present", run=run_id, replay="1"))
    follow_up = app_test("present", run=run_id).chat_input[0].set_value("More").run()
    assert "imported without its personas" in page_text(follow_up)
