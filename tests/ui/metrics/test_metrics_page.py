import json

from benchmarks.seeding import copy_runs
from elroi.service.forking import fork
from elroi.store.database import open_database
from elroi.ui.metrics import scope
from tests.support.browser import page_text, press
from tests.support.loopback import Fail, Say, plan, verdict
from tests.support.teams import make_squad, run_team, stored

TWENTY = {"usage": (15, 5), "cached": 10}


def figures(page):
    assert not page.exception
    charts = [each.proto for each in page.get("bidi_component") if each.proto.component_name == "elroi_chart"]
    specs = [json.loads(figure) for chart in charts if (figure := json.loads(chart.json).get("figure"))]
    return {
        spec["layout"]["title"]["text"]: {trace["name"]: trace for trace in spec["data"]} for spec in specs
    }


def added_up(figure, axis):
    return sum(value for trace in figure.values() for value in trace[axis])


def hundred_tokens(crew, model="openai/gpt-4o", score=90, **squad):
    said = Say("Fine.", **TWENTY)
    steps = plan(("a", "One."), ("b", "Two."), **TWENTY)
    crew.says(plan=steps, a=said, b=said, boss=said, judge=verdict(score, **TWENTY))
    gate = {"judge": "openai/gpt-4o", "max_attempts": 1}
    return run_team(make_squad(gate=gate, **squad), models={"*": model})


def test_an_empty_page_says_what_to_do(app_test):
    page = app_test("metrics")
    assert "No runs yet Send a prompt" in page_text(page)
    assert not figures(page)


def test_every_figure_is_there_as_the_page_opens_and_the_bars_add_up(app_test, crew):
    passed, failed = hundred_tokens(crew), hundred_tokens(crew, "openai/no-price", score=40)
    page = app_test("metrics")
    shown = figures(page)

    subjects = ("Quality score", "Attempts and retries", "Tokens", "Latency", "Cost")
    assert {f"{subject} by {each}" for subject in subjects for each in ("run", "step")} < set(shown)
    quality = shown["Quality score by run"]
    assert (quality["Accepted"]["y"], quality["Failed"]["y"], set(quality["Minimum"]["y"])) == (
        [90],
        [40],
        {70},
    )
    assert quality["Failed"]["customdata"] == [f"run={failed.run_id}"]
    assert {name: bars["y"] for name, bars in shown["Tokens by run"].items()} == {
        "In": [25, 25], "In, from cache": [50, 50], "Out": [25, 25],
    }  # fmt: skip
    assert (added_up(shown["Tokens by agent"], "x"), added_up(shown["Tokens by step"], "x")) == (200, 80)
    assert shown["Attempts to acceptance"]["Runs"]["y"] == [1, 0, 0, 1]
    assert [trace["customdata"] for trace in shown["Cost by run"].values()] == [[f"run={passed.run_id}"]]
    words = page_text(page)
    assert "1 run of unknown cost" in words
    assert "4 calls unpriced" in words
    assert "Judge 2 40 20%" in words
    assert "Total 10 200 100%" in words
    assert "of its 5 calls" in words

    page.selectbox(key="filter.model").set_value("openai/gpt-4o").run()
    assert added_up(figures(page)["Tokens by agent"], "x") == 100


def test_simulated_runs_show_labelled_until_there_are_real_ones(app_test, crew):
    simulated = run_team(make_squad(), models={"*": "simulated/fast"})
    shown = figures(app_test("metrics"))
    assert all(title.endswith("(simulated)") for title in shown)
    assert shown["Cost by run (simulated)"] == shown["Quality score by run (simulated)"] == {}

    real = hundred_tokens(crew)
    page = app_test("metrics")
    assert figures(page)["Tokens by run"]["Out"]["customdata"] == [f"run={real.run_id}"]
    page.selectbox(key="filter.source").set_value("simulated").run()
    assert figures(page)["Tokens by run (simulated)"]["Out"]["customdata"] == [f"run={simulated.run_id}"]


def test_versions_are_compared_in_order_without_edited_runs(app_test, crew):
    first = hundred_tokens(crew, score=75)
    hundred_tokens(crew, score=95, lead={"description": "I am boss, and better."})
    crew.says(judge=verdict(100))
    stored(fork(first.run_id, "s2", output="By hand."))
    shown = figures(app_test("metrics"))

    assert shown["Mean score by version"]["gpt-4o"]["y"] == [75, 95]
    assert shown["Quality score by run"]["Edited or fork"]["y"] == [100]


def test_a_long_history_says_what_is_counted_and_what_is_drawn(app_test, crew, monkeypatch):
    monkeypatch.setattr(scope, "LATEST", 20)
    hundred_tokens(crew)
    copy_runs(open_database(), 199)
    page = app_test("metrics")
    assert "Counting the latest 20 of 200 real runs" in page_text(page)
    assert added_up(figures(page)["Tokens by agent"], "x") == 2000

    press(page, "metrics.all")
    assert "one run in 2 is drawn (100 of 200)" in page_text(page)
    assert added_up(figures(page)["Tokens by agent"], "x") == 20_000


def test_a_run_that_got_no_reply_and_names_with_tags_draw_calmly(app_test, crew):
    crew.says(boss=Fail(401))
    run_team(make_squad((), name="<i>Team", lead={"name": "<img src=x> %{y}"}), "<b>Hello")
    page = app_test("metrics")

    assert figures(page)["Latency by run"]["Failed"]["hovertext"][0].startswith("<b>&#60;b&#62;Hello")
    assert "<img src=x> %{y}" in page_text(page)
    assert not any("<img" in each.proto.body for each in page.get("html"))
    assert "No run matches" in page_text(app_test("metrics", tenant="nobody"))
