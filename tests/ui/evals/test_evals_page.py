import re

import elroi
from elroi.experiments import queries
from elroi.service import history
from elroi.ui.evals import results
from elroi.ui.evals.searches import Search
from tests.support.browser import page_text, press, source_key
from tests.support.experiments import write_team

CASES = """\
- {prompt: Fine?, checks: [{contains: says}], tags: [easy]}
- {prompt: <b>When?</b>, checks: [{contains: "2014"}]}
"""


def ran(crew, app, key="evals.run"):
    press(app, key)
    crew.server.wait_until(lambda: not queries.recent()[0].live)
    return page_text(app.run())


def test_failures_come_first_and_each_version_keeps_its_pass_rate(app_test, crew):
    file = write_team(cases=CASES) / "squad.yaml"
    crew.says(boss="It says 2015.")
    app = app_test("evals")
    assert "has not been tested yet" in page_text(app)

    text = ran(crew, app)
    assert re.search(
        r"1 failure .* Prompt <b>When\?</b> .* Answer It says 2015\. .*2014.* Passed 1\. Fine\?", text
    )
    first = app.query_params["test"]

    file.write_text(file.read_text().replace("I am boss.", "I am boss. It was in 2014."))
    crew.says(boss="It says 2014.")
    assert "The squad has changed since this test" in page_text(app.run())
    text = ran(crew, app, "evals.run_failed")
    assert "1 of 1 passed" in text
    assert "Current 100%" not in text

    text = ran(crew, app)
    assert re.search(r"Version 2 Current 100% 2 of 2 .* Version 1 50% 1 of 2", text)
    assert "<b>When?</b> Fixed" in text
    assert "1 failure" in page_text(app_test("evals", test=first))
    assert "not here any more" in page_text(app_test("evals", test="%"))

    app.multiselect(key="evals.tags.team").set_value(["easy"]).run()
    assert "tagged easy" in ran(crew, app)


def test_a_case_that_passed_in_the_baseline_is_a_regression_once_it_has_failed_twice(app_test, crew):
    write_team(cases=CASES)
    crew.says(boss="It says 2014.")
    app = app_test("evals")
    assert "baseline" not in ran(crew, app)
    good = app.query_params["test"]

    crew.says(boss="It says 2015.")
    assert "1 case passed in the baseline, and not here." in ran(crew, app)
    bad = app.query_params["test"]
    text = ran(crew, app, "evals.second_run")
    assert f"Failed against test {good[:8]}: 1 regression." in text
    assert "<b>When?</b> Regression" in text

    assert "1 regression" in page_text(app_test("evals"))
    assert "regression" not in page_text(app_test("evals", baseline="none")).lower()
    text = page_text(app_test("evals", test=good, baseline=bad))
    assert "No regression. 1 case that failed there now passes." in text


def test_a_first_test_after_a_change_offers_to_test_the_version_before(app_test, crew):
    file = write_team(cases=CASES) / "squad.yaml"
    elroi.run(file, "Hello?")
    file.write_text(file.read_text().replace("I am boss.", "I am boss. Be brief."))
    crew.says(boss="It says 2014.")
    app = app_test("evals")
    assert "No baseline. Test version 1 to see" in ran(crew, app)
    test = app.query_params["test"]

    crew.says(boss="It says 2015.")
    text = ran(crew, app, "evals.previous")

    assert "No regression. 1 case that failed there now passes." in text
    assert ("No baseline" in text, app.query_params["test"]) == (False, test)
    assert "1 case that failed there now passes" in page_text(app_test("evals"))


def test_a_baseline_that_the_command_ran_is_the_one_that_the_page_shows(app_test, crew):
    file = write_team(cases=CASES) / "squad.yaml"
    elroi.run(file, "Hello?")
    file.write_text(file.read_text().replace("I am boss.", "I am boss. Be brief."))
    elroi.test(file, baseline="previous")

    app = app_test("evals")

    assert "No regression." in page_text(app)
    [menu] = [each for each in app.selectbox if each.label == "Baseline"]
    assert [option.split(" · ")[0] for option in menu.options] == ["None", "Version 1"]


def test_a_search_adds_its_button_and_findings_to_the_failures(app_test, crew, monkeypatch):
    write_team(cases=CASES)
    seen = []
    search = Search(
        "Explain", 1, action=lambda *given: seen.append(given), findings=lambda *given: seen.append(given)
    )
    monkeypatch.setattr(results, "searches", lambda: [search])

    ran(crew, app_test("evals"))

    assert {(subject.squad.id, result.summaries[0].passed) for subject, result in seen} == {("team", 1)}
    assert len(seen) >= 2


def test_no_cases_a_broken_file_and_a_lost_squad_each_say_what_to_do(app_test):
    folder = write_team(cases="")
    assert "0 cases, saved" in page_text(press(app_test("evals"), "evals.add_cases"))

    (folder / "cases.json").write_text("[{")
    for view in ("results", "cases", "review"):
        app = app_test("evals", view=view)
        assert ("cases.json" in page_text(app), bool(app.exception)) == (True, False), view
    assert "may have been deleted" in page_text(app_test("evals", squad="gone"))


def test_a_visitor_sees_the_cases_alone_and_starts_nothing(app_test, monkeypatch):
    write_team(cases=CASES)
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")

    for view in ("results", "review"):
        app = app_test("evals", view=view)
        assert ([tab.label for tab in app.tabs], list(map(source_key, app.button))) == (["Cases"], [])
    assert history.count_runs() == 0
