import threading

from elroi.experiments import queries
from elroi.service import feedback
from elroi.squad.cases import Case
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs
from tests.support.browser import page_text, press, source_key
from tests.support.experiments import begin, graded, result_of, write_team
from tests.support.loopback import Fail, Say


def finished(server, app):
    server.wait_until(lambda: not queries.recent()[0].live)
    return app.run()


def test_a_quick_look_with_no_key_shows_labelled_columns_and_is_listed(app_test, server):
    app = app_test("compare")
    assert "2 runs, all simulated" in page_text(app)

    text = page_text(finished(server, press(app, "compare.quick.start")))

    assert "Simulated" in text
    assert text.count("Passed") == 2
    assert all(word in text for word in ("Caretaker", "Kerouac", "Attempts", "How the runs differ"))
    assert "Quick look Done Simulated Scripted 2 of 2" in page_text(app_test("compare", view="history"))


def test_the_address_names_the_squad(app_test):
    app = app_test("compare", squad="triage")
    assert app.text_area[0].value == "Where is my order 1006?"

    app.selectbox(key="compare.squad").set_value("support-desk").run()
    assert app.query_params["squad"] == "support-desk"
    assert "There is no squad gone" in page_text(app_test("compare", squad="gone"))


def test_a_halted_experiment_is_resumed_named_asked_about_a_drop_and_listed(app_test, server):
    server.use("openai").respond(lambda request: Fail(401) if request.model == "good" else None)
    experiment = result_of(begin(cases_file="hard.csv")).experiment
    app = app_test("compare", experiment=experiment.id)
    assert all(words in page_text(app) for words in ("Halted", "Once that is mended, resume it."))

    server.respond(graded(good=88))
    finished(server, press(app, "compare.resume"))
    app.number_input(key=f"compare.asked_drop.{experiment.id}").set_value(20.0).run()
    assert "openai/good is no worse than openai/weak by more than 20 points" in page_text(app)
    app.text_input(key=f"compare.name.{experiment.id}.{experiment.name}").set_value("Cheaper")
    press(app, "compare.rename")

    listed = page_text(app_test("compare", view="history"))
    assert "Cheaper Experiment Done 6 of 6 hard.csv Too close to call" in listed


def test_the_form_shows_the_size_and_the_warning_and_refuses_a_cap_that_it_cannot_keep(app_test, server):
    server.use("openai")
    write_team("{judge: fast}")
    app = app_test("compare", view="experiment")
    app.multiselect(key="compare.agent_models.team").set_value(["fast"])
    app.selectbox(key="compare.judge").set_value("fast")
    text = page_text(app.checkbox(key="compare.alone").check().run())

    assert "Lead alone Team boss=fast 3 variants × 3 cases × 1 trial = 9 runs, at roughly $" in text
    assert "also writes answers" in text

    app.selectbox(key="compare.judge").set_value(None)
    write_team()
    assert "cap cannot be kept" in page_text(app.number_input(key="compare.cap").set_value(1.0).run())
    assert "compare.start" not in [source_key(button) for button in app.button]


def test_an_experiment_is_stopped_resumed_judged_again_and_deleted_on_the_page(app_test, server):
    gate = threading.Event()
    server.use("openai").respond(lambda request: Say(hold=gate) if request.kind == "text" else None)
    app = app_test("compare", experiment=begin().id)
    assert "0 of 6 runs" in page_text(app)

    assert "Stopped" in page_text(finished(server, press(app, "compare.stop")))
    server.respond(graded(weak=40))
    text = page_text(finished(server, press(app, "compare.resume")))
    assert "openai/good is better than openai/weak" in text
    assert [each.proto.component_name for each in app.get("bidi_component")].count("elroi_chart") == 2

    server.respond(graded())
    app.selectbox(key="compare.new_judge").set_value("strong").run()
    text = page_text(finished(server, press(app, "compare.rejudge")))
    assert "too close to call" in text
    assert "judging again cost $" in text
    assert "is better than" in page_text(
        app.selectbox(key="compare.scores_by").set_value("openai/judge").run()
    )

    assert "Nothing has been compared yet" in page_text(press(app, "compare.delete"))


def test_a_cell_keeps_its_answer_once_its_run_is_deleted_and_odd_addresses_do_no_harm(app_test, server):
    server.use("openai").respond(graded())
    result = result_of(begin(cases=[Case(prompt="<b>R$50</b>")]))
    feedback.give(result.trials[0].run_id, False)
    delete_runs(open_database(), [result.trials[0].run_id])
    experiment = result.experiment.id

    cell = page_text(app_test("compare", experiment=experiment, case="1", trial="9", variant="²"))
    overview = page_text(app_test("compare", experiment=experiment, case="-1", judge="nobody"))

    assert all(text in cell for text in ("<b>R$50</b>", "This run has been deleted.", "Signed kaew."))
    assert "agrees with you on 0 of 1 marked answer (0%). It passed 1 that you found bad" in overview
    assert "There is no such experiment" in page_text(app_test("compare", experiment="%"))


def test_a_view_only_audience_can_read_and_change_nothing(app_test, monkeypatch):
    experiment = result_of(begin(["fast", "strong"], 1)).experiment.id
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")

    app = app_test("compare", experiment=experiment, case="1")

    assert [source_key(button) for button in app.button] == ["compare.back"]
    assert "Open the run" in page_text(app)
    assert "Good" not in page_text(app)
    assert [tab.label for tab in app_test("compare", view="experiment").tabs] == ["Quick look", "History"]
