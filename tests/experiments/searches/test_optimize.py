import json
from collections import Counter
from pathlib import Path

import pytest

import elroi
from elroi.errors import InputError
from elroi.service.history import list_runs
from elroi.squad.library.versions import versions_of
from tests.support.browser import page_text, press
from tests.support.chain import CONFIG, MODELS, chain_responder, write_chain
from tests.support.loopback import Fail

SMALL, MEDIUM, LARGE = MODELS


def b_needs_medium(agent, model, case):
    return (agent, model) == ("b", SMALL)


@pytest.fixture(autouse=True)
def priced(server, configure):
    server.use("openai").respond(chain_responder(b_needs_medium))
    configure(CONFIG)


def test_the_command_finds_confirms_and_only_then_applies(server, cli):
    file = write_chain("ab", 7) / "squad.yaml"
    before = file.read_text()
    done = cli("optimize", "chain", "--models", ",".join(reversed(MODELS)), "--json")
    result = json.loads(done.stdout)

    assert (result["models"], result["confirmed"]) == ({"a": SMALL, "b": MEDIUM}, True)
    assert result["saving"] == pytest.approx(1 - 6 / 50)
    assert [each["verdict"] for each in result["tried"]] == ["present", "worse", "kept", "kept", "confirmed"]
    # A fork's cost holds the step that it reused, which was not paid for again.
    assert result["tried"][2]["cost"] == pytest.approx(0.030)
    assert Counter(r.model for r in server.requests if "I am a" in r.system) == {"large": 14, "small": 14}
    assert (result["calls"], file.read_text(), list_runs()) == (len(server.requests), before, [])

    done = cli("optimize", "--resume", result["id"][:8], "--apply")
    assert "A run costs 88% less" in done.stdout
    assert [agent.model for agent in elroi.load_squad(file).agents] == [SMALL, MEDIUM]
    assert file.read_text().count("# as it was") == 2
    assert (versions_of(file.parent)[0].number, len(server.requests)) == (2, result["calls"])


def test_where_nothing_cheaper_holds_every_agent_keeps_its_model(server):
    server.respond(chain_responder(lambda agent, model, case: model != LARGE))
    folder = write_chain("a", 3)
    result = elroi.optimize(folder, models=MODELS, apply=True)
    assert (result.models, result.confirmed, result.saving, result.applied) == ({"a": LARGE}, False, 0, False)
    assert result.sentence.startswith("Nothing cheaper holds: each choice lost too much")
    assert "takes at least 7" in result.remarks[0]

    result = elroi.optimize(folder, models=[LARGE])
    assert (result.status, result.calls, result.models) == ("done", 0, {"a": LARGE})
    assert "none of these models costs less" in result.sentence


def test_checks_alone_decide_and_a_model_that_fails_is_worse(server):
    respond = chain_responder()
    server.respond(lambda request: Fail(400) if request.model == "small" else respond(request))
    file = write_chain("a") / "squad.yaml"
    file.write_text(file.read_text().replace("{judge: openai/judge, min_axioma_score: 0}", "false"))
    with pytest.raises(InputError, match="Nothing here tells a good answer"):
        elroi.optimize(file, models=MODELS)
    cases = [{"prompt": f"Case {n}?", "checks": [{"contains": "Faults: 0"}]} for n in range(3)]
    assert elroi.optimize(file, cases, models=MODELS, max_drop=20).models == {"a": MEDIUM}
    hopeless = [case | {"checks": [{"contains": "Never said"}]} for case in cases]
    result = elroi.optimize(file, hopeless, models=[MEDIUM], max_drop=20)
    assert (result.confirmed, result.runs) == (False, 3)
    assert "scores nothing on any case" in result.sentence


def test_a_managers_planning_model_goes_too_and_a_lone_file_takes_the_models():
    file = Path("lone.yaml")
    file.write_text(
        "name: Lone\nquality_gate: {judge: openai/judge}\nagents:\n"
        f"- {{id: boss, description: I am boss., model: {MEDIUM}, planning_model: {LARGE}, subagents: [idle]}}\n"
        f"- {{id: idle, description: I am idle., model: {LARGE}}}\n"
    )
    result = elroi.optimize(file, ["Case 1", "Case 2", "Case 3"], models=MODELS, max_drop=20, apply=True)
    assert (result.models, result.applied) == ({"boss": SMALL, "idle": LARGE}, True)
    boss = elroi.load_squad(file).agent("boss")
    assert (boss.model, boss.planning_model) == (SMALL, None)


def test_a_capped_search_resumes_and_is_not_applied_to_a_squad_that_has_changed(server):
    file = write_chain("a", 3) / "squad.yaml"
    result = elroi.optimize(file, models=MODELS, max_drop=20, max_cost=0.09, apply=True)
    assert (result.status, result.confirmed, result.models) == ("capped", False, {"a": LARGE})

    file.write_text(edited := file.read_text().replace("I am a.", "I am a, anew."))
    with pytest.raises(InputError, match="has changed since this search"):
        elroi.optimize(file, resume=result.id, max_cost=1, apply=True)
    assert (elroi.optimize(resume=result.id).models, file.read_text()) == ({"a": SMALL}, edited)
    assert sum(request.kind == "text" for request in server.requests) == 12


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"models": [SMALL, "openai/mystery"]}, "no price for openai/mystery"),
        ({"models": ["simulated/small"]}, "never mix"),
        ({"models": " , "}, "Name the models"),
        ({"models": MODELS, "max_drop": float("nan")}, "allowed drop"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_spent(server, given, message):
    with pytest.raises(InputError, match=message):
        elroi.optimize(write_chain(), **given)
    assert server.requests == []


def test_the_tab_shows_the_saving_and_every_choice_and_applies(server, app_test):
    from elroi.experiments.searches import control
    from elroi.experiments.searches.optimize import Optimizing

    file = write_chain("b", 3) / "squad.yaml"
    elroi.optimize(file, models=MODELS, max_drop=1)
    app = app_test("evals", squad="chain", view="optimize")
    assert "Nothing cheaper holds. One choice would save 80%" in page_text(app)

    app.number_input(key="optimize.max_drop.chain").set_value(20).run()
    press(app, "optimize.start")
    server.wait_until(lambda: not control.recent(Optimizing)[0].experiment.live)
    text = page_text(app.run())
    assert all(words in text for words in ("80% less", "95% interval", "Worse", f"b {SMALL}"))

    press(app, "optimize.apply")
    assert "The squad has these models" in page_text(app)
    assert elroi.load_squad(file).agent("b").model == MEDIUM


@pytest.mark.slow
def test_workers_make_every_call_for_a_process_with_no_key(server, workers, monkeypatch):
    workers.start("one")
    monkeypatch.delenv("OPENAI_API_KEY")

    result = elroi.optimize(write_chain("ab", 7), models=MODELS)

    assert (result.models, result.calls) == ({"a": SMALL, "b": MEDIUM}, len(server.requests))
