"""The example `triage` sorts, looks up, refunds and replies: with no key, and on each API."""

import json

import pytest
from click.testing import CliRunner

from elroi.analysis.blame import blame
from elroi.cli.main import elroi
from elroi.service import approvals, runs
from elroi.squad.loader import inspect_squad, load_squad
from tests import ROOT
from tests.support.loopback import Say
from tests.support.teams import run_team, stored

FOLDER = ROOT / "squads/triage"


@pytest.mark.parametrize(
    ("prompt", "ran", "said"),
    [
        ("Where is my order 1006?", ["classify", "orders", "reply"], "arrives in 2 days"),
        ("I want a refund for order 1005.", ["classify", "orders", "billing", "reply"], "cannot refund"),
        ("Do you have gift cards?", ["classify", "reply"], "one working day"),
    ],
)
def test_a_message_takes_the_branch_of_its_category(prompt, ran, said):
    inspection = inspect_squad(FOLDER)

    trace = runs.start(inspection.squad, prompt).wait()

    assert inspection.problems == ()
    assert [step.id for step in trace.steps if step.status == "done"] == ran
    assert said in trace.root.output
    assert all(call.raw["scripted"] for call in trace.calls.values())
    results = [use.result for call in trace.calls.values() for use in call.tools.values()]
    assert ["made up" in result for result in results] == [True] * ("orders" in ran)


@pytest.mark.parametrize(
    ("prompt", "claim", "place"),
    [
        ("How long does a refund take?", "7 working days", "policies/refunds.pdf, page 2"),
        ("What is the warranty on the kettle?", "24 months", "policies/warranty.csv"),
        ("How much is express delivery?", "$12.50", "policies/delivery.md"),
    ],
)
def test_a_claim_about_the_shops_terms_is_blamed_on_its_policy(prompt, claim, place):
    found = blame(runs.start(inspect_squad(FOLDER).squad, prompt).wait(), claim)

    assert found.path[0].passage.label == place


def test_its_cases_run_unattended_and_the_planted_fault_fails_twelve():
    result = CliRunner().invoke(elroi, ["test", str(FOLDER)])

    assert "18 of 30 passed" in result.output


def a_model(request):
    calls = {
        "demo_lookup_order": {"order_id": "1001"},
        "demo_refund": {"order_id": "1001", "amount_usd": 49},
    }
    if "You sort the messages" in request.system:
        return {"category": "refund", "reason": "It leaks."}
    if request.tool_results:
        return request.tool_results[-1]
    if asked := [(name, calls[name]) for name in request.tools if name in calls]:
        return Say(None, tools=asked, reasoning="I need the tool.")
    return None if request.kind == "judge" else "We have refunded it."


@pytest.mark.parametrize("approve", [True, False])
@pytest.mark.parametrize(
    ("api", "model"), [("chat", "gpt-4.1"), ("responses", "gpt-6-luna"), ("messages", "claude-sonnet-5")]
)
def test_a_refund_waits_and_goes_on_through_each_api(server, home, api, model, approve):
    server.use().respond(a_model)
    provider = "anthropic" if api == "messages" else "openai"
    home.mkdir(exist_ok=True)
    aliases = dict.fromkeys(("fast", "strong"), f"{provider}/{model}")
    (home / "config.yaml").write_text(json.dumps({"providers": {provider: {"api": api}}, "aliases": aliases}))

    paused = run_team(load_squad(FOLDER), "The kettle from order 1001 leaks.")
    assert ([each.tool for each in paused.approvals], len(server.requests)) == (["demo_refund"], 4)
    done = stored(approvals.decide(paused.run_id, approve, by="cli"))

    assert (done.status, done.simulated, len(server.requests)) == ("accepted", False, 7)
    assert ({request.api for request in server.requests}, server.refused) == ({api}, [])
    assert ("Refunded $49" if approve else "a person denied it") in done.step("billing").output
    assert '"item": "kettle"' in server.requests[3].user
