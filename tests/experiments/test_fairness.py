from itertools import cycle

import pytest

from elroi.errors import InputError
from elroi.experiments import designer, queries
from elroi.experiments.designer import estimate
from elroi.experiments.reports import exports, tables
from elroi.models.client import open_models
from elroi.squad.cases import Case
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs
from tests.support.experiments import GATE, begin, designed, graded, result_of
from tests.support.loopback import Fail, Say, plan, verdict
from tests.support.teams import make_squad


def judged(server):
    return [request for request in server.requests if request.kind == "judge"]


def test_three_trials_of_one_prompt_are_three_real_runs_with_a_range_and_no_verdict(server):
    scores = cycle([50, 50, 70, 70, 90, 90])
    server.use("openai").respond(lambda request: verdict(next(scores)) if request.kind == "judge" else None)

    squad = make_squad(["a"], GATE | {"min_axioma_score": 0})
    result = result_of(begin(cases=1, trials=3, squad=squad, concurrency=1))
    described = exports.describe(result, queries.texts(result))

    assert len(server.requests) == 2 * 3 * 3
    for variant in described["variants"]:
        assert (variant["runs"], variant["passed"], variant["mean_score"]) == (3, 3, 70)
        assert (variant["score_range"], variant["first_score_interval"]) == ([50, 90], None)
    assert (described["verdict"], described["differences"][0]["interval"]) == (None, None)
    assert str(tables.variants_table(result).rows[0][2]) == "70 (50–90)"


def test_both_sdks_are_judged_blind_by_one_judge_and_the_tokens_add_up(server):
    server.use().respond(graded(weak=72, good=95))

    result = result_of(begin(["openai/weak", "anthropic/good"], cases=4, trials=2))

    assert result.verdict.sentence.startswith("anthropic/good is better than openai/weak: +23 points")
    assert {request.model for request in judged(server)} == {"judge"}
    assert not any(name in r.text for r in judged(server) for name in ("weak", "good", "openai", "anthropic"))
    assert all(request.text.count("Signed") == 1 for request in judged(server))
    assert sum(summary.tokens for summary in result.summaries) == server.tokens
    assert result.warnings == []


def test_another_squad_keeps_its_gate_and_is_graded_by_this_squads_criteria(server):
    server.use("openai").respond(lambda request: verdict(75) if request.kind == "judge" else None)
    squad = make_squad(["a"], GATE | {"criteria": "Be exact.", "min_axioma_score": 80, "max_attempts": 2})
    lax = make_squad(["a"], {"judge": "openai/friend", "criteria": "Be kind.", "min_axioma_score": 10})
    contestants = [designer.as_it_is(each) for each in (squad, lax, make_squad(["a"]))]
    case = Case(prompt="When?", expected="In March.", criteria="Name the {month}.")

    result = result_of(begin(contestants, [case], squad))

    assert result.names == ["Team", "Team (2)", "Team (3)"]
    assert [(trial.outcome, trial.attempts) for trial in result.trials] == [
        ("rejected", n) for n in (2, 1, 1)
    ]
    graders = [request for request in server.requests if "In March." in request.text]
    assert [request.model for request in graders] == ["judge"] * 3
    assert all("Be exact.\n\nName the {month}." in request.text for request in graders)
    assert sum("{month}" in request.text for request in server.requests) == 3
    assert [request.model for request in server.requests if "Be kind." in request.text] == ["friend"]


def test_a_squad_with_its_gate_off_is_scored_but_never_retried(server):
    server.use("openai").respond(graded(weak=10))

    result = result_of(begin(squad=make_squad(["a"]), judge="openai/judge", cases=1))

    assert [(t.score, t.attempts, t.outcome) for t in result.trials] == [(10, 1, "passed"), (90, 1, "passed")]


def test_a_variant_can_be_one_agents_model_or_the_lead_alone(server):
    server.use("openai").respond(lambda request: plan(("a", "Go.")) if request.kind == "plan" else None)
    squad = make_squad(["a"], GATE)
    variants = designer.line_up(
        squad, [designer.with_model(squad, "openai/x", "A")], as_is=False, with_lead_alone=True
    )

    result = result_of(begin(variants, 1, squad, concurrency=1))

    fast, strong = (open_models().resolve(alias).partition("/")[2] for alias in ("fast", "strong"))
    assert result.names == ["Lead alone", "Team", "a=openai/x"]
    assert [request.model for request in server.requests] == [
        *(strong, "judge"),
        *(strong, fast, strong, "judge"),
        *(strong, "x", strong, "judge"),
    ]


def test_every_kind_of_failure_is_counted_apart_and_outlives_its_run(server):
    def respond(request):
        if request.model == "down":
            return Fail(401)
        return "No plan." if request.model == "lost" else graded(weak=20)(request)

    server.use("openai").respond(respond)
    squad = make_squad(["a"], GATE | {"max_attempts": 1})
    work = begin([f"openai/{name}" for name in ("down", "lost", "weak", "good")], 1, squad)
    assert delete_runs(open_database(), [trial.run_id for trial in result_of(work).trials]) == 4

    result = result_of(work)

    assert [(trial.outcome, trial.score) for trial in result.trials] == [
        *(("outage", None), ("error", None), ("rejected", 20), ("passed", 90))
    ]
    assert [summary.pass_rate for summary in result.summaries] == [0, 0, 0, 1]
    assert (result.summaries[0].cost, result.summaries[0].mean_tokens) == (None, None)


def test_a_stream_with_no_usage_is_an_estimate_and_never_the_cheapest(server, configure):
    configure("prices: {openai/*: {input: 1, output: 1}}")
    server.use("openai").respond(
        lambda r: Say(usage=r.model == "good" and (9000, 9000)) if r.kind == "text" else None
    )

    result = result_of(begin(cases=1))

    assert 0 < result.summaries[0].cost < result.summaries[1].cost
    assert result.frontier("cost") == [1]
    assert tables.variants_table(result).rows[0][5].value.startswith("≈")


def test_a_judge_that_is_a_contestant_is_warned_of_behind_any_alias(server):
    server.use("openai")
    fast = open_models().resolve("fast")

    result = result_of(begin([fast, "openai/good"], 1, judge="fast"))

    assert result.warnings[0].startswith(f"The judge, {fast}, also writes answers (in {fast})")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["simulated/a", "openai/b"]}, "simulated/a is simulated and openai/b is real"),
        ({"judge": "simulated/j"}, "simulated/j is simulated and openai/weak is real"),
        ({"models": ["openai/a", "anthropic/b"]}, "There is no key for anthropic"),
        ({"models": ["openai/a", " "]}, "A model's name is empty"),
        ({"models": ["openai/a"] * 9}, "from 2 to 8 variants"),
        ({"cases": 0}, "no cases"),
        ({"cases": [Case(prompt=" ")]}, "The prompt is empty"),
        ({"trials": 0}, "trials must be from 1 to 100"),
        ({"concurrency": 0}, "concurrency must be from 1"),
        ({"max_cost": float("nan")}, "above 0"),
        ({"max_cost": 1}, "there is no price for openai/weak, openai/good and openai/judge"),
        ({"variables": {"topic": "x"}}, "no placeholder {topic}"),
    ],
)
def test_what_cannot_be_fair_or_safe_is_refused_before_anything_is_stored(server, options, message):
    server.use("openai")

    with pytest.raises(InputError, match=message):
        begin(**options)

    assert (queries.recent(), server.requests) == ([], [])


def test_the_estimate_follows_prices_and_size_or_says_that_it_is_unknown(server, configure):
    server.use("openai")
    unknown = estimate(*designed(), open_models())
    configure(
        "prices: {weak: {input: 1, output: 1}, good: {input: 10, output: 10}, judge: {input: 0, output: 0}}"
    )
    once, twice = (estimate(*designed(trials=trials), open_models()) for trials in (1, 2))

    assert unknown.cost is None
    assert unknown.sentence.startswith("6 runs. The cost is unknown")
    assert once.run_costs[1] == pytest.approx(10 * once.run_costs[0])
    assert (twice.runs, twice.cost, twice.worst) == pytest.approx((12, 2 * once.cost, 6 * once.cost))
