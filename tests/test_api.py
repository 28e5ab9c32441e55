import asyncio
import inspect
import json
import pickle
import threading

import jsonschema
import pytest

import elroi
from elroi.service.runs import load
from elroi.squad.loader import checked_squad
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from elroi.trace.report import describe
from tests import ROOT
from tests.support.loopback import Say, verdict
from tests.support.teams import make_squad


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"lead": "typo"}, "Unknown lead 'typo'"),
        ({"agents": []}, "has no agents"),
        ({"agents": [{"id": "a", "name": "A", "subagents": ["typo"]}]}, "Unknown subagent 'typo'"),
        ({"agents": [{"id": "a", "name": "A", "subagents": ["a"]}]}, "form a cycle"),
        ({"agents": [{"id": "a", "name": "A"}, {"id": "a", "name": "B"}]}, "Duplicate id 'a'"),
        ({"agents": [{"id": "a", "name": "A", "options": {"messages": []}}]}, "'messages' is not allowed"),
        ({"quality_gate": {"checks": [{"regex": "("}]}}, "regular expression|regex"),
    ],
)
def test_an_invalid_squad_built_by_hand_is_refused_as_its_file_would_be(changes, reason):
    fields = {"id": "s", "name": "S", "lead": "a", "agents": [{"id": "a", "name": "A"}]} | changes

    with pytest.raises(elroi.InputError, match=reason):
        asyncio.run(elroi.arun(elroi.Squad(**fields), "Go."))
    with pytest.raises(elroi.InputError, match=reason):
        elroi.run(elroi.Squad(**fields), "Go.")
    assert list_runs(open_database()) == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("squads/**/squad.yaml")), ids=lambda file: file.parent.name)
def test_checking_a_loaded_squad_changes_nothing(file):
    squad = elroi.load_squad(file)

    assert checked_squad(squad) == squad


def test_a_squad_that_was_changed_in_place_is_checked_again():
    squad = elroi.Squad(id="s", name="S", lead="a", agents=[{"id": "a", "name": "A", "options": {"seed": 1}}])
    assert checked_squad(squad).agents[0].options == {"seed": 1}

    squad.agents[0].options["seed"] = 2

    assert checked_squad(squad).agents[0].options == {"seed": 2}


def test_the_public_names_and_arguments_stay():
    promised = {
        "CircuitOpenError",
        "ElroiError",
        "Envelope",
        "InputError",
        "RunError",
        "Squad",
        "arun",
        "load_squad",
        "run",
    }

    assert promised <= set(elroi.__all__) and all(getattr(elroi, name) for name in elroi.__all__)
    for function in (elroi.run, elroi.arun):
        assert list(inspect.signature(function).parameters)[:5] == [
            "squad",
            "prompt",
            "model",
            "variables",
            "tenant",
        ]


def test_every_envelope_of_a_run_fits_the_published_schema():
    schema = json.loads((ROOT / "schemas" / "envelope.schema.json").read_text())

    envelope = elroi.run(
        elroi.load_squad(ROOT / "squads" / "condominio"), "Quantos moradores há?", tenant="acme"
    )

    steps = [step["envelope"] for step in describe(load(envelope.request_id))["steps"]]
    assert steps and {each["sender"]["tenant_id"] for each in steps} == {"acme"}
    for each in (envelope.model_dump(mode="json"), *steps):
        jsonschema.validate(each, schema)
    assert elroi.Envelope.model_validate_json(envelope.model_dump_json()) == envelope


def test_an_open_breaker_raises_with_the_envelope(crew):
    crew.says(judge=verdict(10))

    with pytest.raises(elroi.CircuitOpenError, match="scored 10") as raised:
        elroi.run(make_squad(gate={}), "Go.")

    envelope = pickle.loads(pickle.dumps(raised.value)).envelope
    assert (envelope.result, envelope.circuit_breaker.attempt, envelope.circuit_breaker.status) == (
        None,
        3,
        "open",
    )


def test_an_unjudged_answer_has_a_null_score_and_no_other_nulls(crew):
    dumped = elroi.run(make_squad(), "Go.", model="openai/m").model_dump_json()

    assert '"quality_score":null' in dumped and dumped.count("null") == 1


async def test_run_works_inside_a_running_loop_and_arun_many_at_once(crew):
    assert elroi.run(make_squad(), "Go.").result.output == "boss says 1."

    envelopes = await asyncio.gather(*(elroi.arun(make_squad(), f"Prompt {n}") for n in range(10)))

    assert [envelope.contract.input for envelope in envelopes] == [f"Prompt {n}" for n in range(10)]


async def test_cancelling_arun_stops_the_run(crew, server):
    crew.says(plan=Say("{}", hold=threading.Event()))
    task = asyncio.create_task(elroi.arun(make_squad(), "Go."))
    await server.until(lambda: server.requests)

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert [run.status for run in list_runs(open_database())] == ["cancelled"]
