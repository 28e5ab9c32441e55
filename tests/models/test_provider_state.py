"""What a provider gave goes back as it came, and to no other. The server refuses a turn that has changed."""

import json
import shutil

import pytest

from elroi.models.interface import Message, ProviderState, ToolCall, ToolOutput, ToolSpec
from elroi.models.provider_state import upgraded
from elroi.redaction import redact_values, remember_key
from elroi.service.forking import fork
from elroi.service.resuming import resume
from elroi.service.runs import load, start
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from tests import ROOT
from tests.support.calls import Caller
from tests.support.loopback import KEYS, Fail, Raw, Say, plan
from tests.support.teams import make_squad, stored

TOOLS = (ToolSpec("date", "Tells the date.", {"type": "object", "properties": {}}),)
TWO_CALLS = [("date", {}), ("calculator", {"expression": "2+2"})]
MODELS = ["anthropic/claude-sonnet-5-5", "openai/gpt-6-luna", "openai/vendor/m", "openai/deepseek-chat"]


@pytest.fixture(autouse=True)
def settings(server, configure):
    server.use()
    configure(
        f"timeouts: {{backoff: 0.001}}\nproviders: {{other: {{base_url: '{server.url}/v1'}}, "
        f"claude: {{base_url: '{server.url}', api: messages}}}}"
    )


async def ask(model, reply=None):
    provider, _, name = model.partition("/")
    messages = [Message("user", "When?")]
    if reply:
        messages += [reply, *(Message("tool", ToolOutput(call.id, "Today.")) for call in reply.tool_calls)]
    return await Caller(provider).ask(model=name, messages=messages, tools=TOOLS)


def turns_refused(server):
    return [fail.message for _, fail in server.refused if "/v1/responses" not in fail.message]


@pytest.mark.parametrize("model", MODELS)
def test_a_turn_goes_back_whole_in_a_run_a_resume_and_a_fork(server, crew, model):
    thought = "" if "deepseek" in model else f"Olá, {KEYS[model.partition('/')[0]]}. " * 40
    squad = make_squad(["a"], agents=[{"id": "a", "model": model, "tools": ["date", "calculator"]}])
    crew.says(plan=plan(("a", "One")), a=[Say("Looking.", tools=TWO_CALLS, reasoning=thought), Fail(401)])
    failed = start(squad, "Go.").wait(60)

    crew.says(a="Four.")
    traces = [fork(failed.run_id).wait(60), resume(failed.run_id).wait(60)]

    assert [trace.step("s1").output for trace in traces] == ["Four.", "Four."]
    first, live, *again = crew.requests("a")
    assert (first.tool_results, len(live.tool_results)) == ([], 2)
    assert [request.body for request in again] == [live.body, live.body]
    assert turns_refused(server) == []
    assert "-test-" not in json.dumps([call.provider_state for call in load(failed.run_id).calls.values()])


async def test_interleaved_thinking_keeps_its_order(server):
    server.script(Say("Looking.", tools=TWO_CALLS, reasoning="First."))
    reply = await ask(MODELS[0])
    await ask(MODELS[0], reply.message)
    kinds = [block["type"] for block in server.requests[1].body["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "tool_use", "thinking", "tool_use"]
    assert reply.reasoning == "First.\n\nAnd another."


@pytest.mark.parametrize(
    ("model", "other"),
    [
        ("anthropic/claude-sonnet-5-5", "claude/claude-sonnet-5-5"),
        ("anthropic/claude-sonnet-5-5", "openai/m"),
        ("openai/gpt-6-luna", "other/gpt-6-luna"),
        ("openai/vendor/m", "other/vendor/m2"),
        ("openai/vendor/m", "openai/deepseek-chat"),
    ],
)
async def test_it_never_goes_to_another_provider_or_model(server, model, other):
    server.script(Say(None, tools=TWO_CALLS, reasoning="Private."))
    reply = await ask(model)
    server.rules = type(server.rules)()
    await ask(other, reply.message)
    sent = server.requests[1]
    assert "Private." in json.dumps(reply.provider_state)
    assert not any(word in json.dumps(sent.body) for word in ("Private.", "signed", "sealed"))
    assert sent.tool_results == ["Today.", "Today."]


async def test_it_stays_behind_when_the_providers_address_changes(server, monkeypatch):
    server.script(Say(None, tools=TWO_CALLS, reasoning="Private."))
    reply = await ask("openai/m")
    server.rules = type(server.rules)()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("127.0.0.1", "localhost") + "/v1")
    await ask("openai/m", reply.message)
    assert "Private." not in json.dumps(server.requests[1].body)


async def test_reasoning_in_which_another_key_was_masked_is_left_out(server):
    remember_key(key := "gsk_4Rt8Yu2Io6Pa0Sd3Fg7Hj1Kl5")
    server.script(Say(None, tools=TWO_CALLS, reasoning=f"They sent {key}."))
    reply = await ask(MODELS[0])
    server.rules = type(server.rules)()
    await ask(
        MODELS[0], Message("assistant", *reply.tool_calls, ProviderState(redact_values(reply.provider_state)))
    )
    assert [block["type"] for block in server.requests[1].body["messages"][1]["content"]] == ["tool_use"] * 2


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": ""},
        {"reasoning": "Hm."},
        {"extra_content": {"google": {"thought_signature": "c2ln"}}, "thought_signature": "c2ln"},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "closed": True}]},
        {
            "reasoning_details": [
                {"type": "reasoning.summary", "summary": "One.", "index": 0},
                {"type": "reasoning.summary", "summary": "Two.", "index": 0},
                {"type": "reasoning.encrypted", "data": "c2ln", "id": "rs_1", "index": 0},
            ]
        },
    ],
    ids=lambda fields: next(iter(fields)),
)
async def test_a_chat_servers_own_fields_go_back_whatever_it_is_called(server, fields):
    call = {"id": "c1", "type": "function", "function": {"name": "date", "arguments": "{}"}}
    said = {
        "role": "assistant",
        "content": None,
        "tool_calls": [call | {"extra_content": {"a": "b"}}],
        **fields,
    }
    body = {"choices": [{"message": said, "finish_reason": "tool_calls"}]}
    server.script(Raw(json.dumps(body), 200, "application/json"))
    await ask("other/m", (await ask("other/m")).message)
    assert server.requests[1].body["messages"][2] == said


async def test_a_server_that_refuses_its_own_reasoning_gets_the_turn_without_it(server):
    refusal = Fail(400, "'messages.2': for 'role:assistant', property 'reasoning_content' is unsupported")
    server.script(Say(None, tools=TWO_CALLS, reasoning="Hm."), refusal)
    reply = await ask("other/m")
    server.rules = type(server.rules)()
    assert (await ask("other/m", reply.message)).text == "OK."
    assert ["Hm." in json.dumps(request.body) for request in server.requests] == [False, True, False]


async def test_the_first_releases_thinking_goes_back_in_the_order_of_its_raw_reply(server):
    thoughts = [{"type": "thinking", "thinking": "Hm.", "signature": name} for name in "ab"]
    uses = [{"type": "tool_use", "id": name, "name": "date", "input": {}} for name in "ab"]
    content = [thoughts[0], uses[0], thoughts[1], uses[1]]
    calls = [ToolCall(id=name, name="date", arguments="{}") for name in "ab"]
    turn = Message("assistant", *calls, ProviderState(upgraded(thoughts, MODELS[0], {"content": content})))
    await ask(MODELS[0], turn)
    await ask("claude/m", turn)
    assert [request.body["messages"][1]["content"] for request in server.requests] == [content, uses]


def test_a_fork_and_a_resume_reuse_the_calls_that_the_first_release_stored(server, home):
    shutil.copy(ROOT / "tests" / "fixtures" / "0.1.0" / "elroi.db", home)
    runs = {(run.squad_id, run.status): run.id for run in list_runs(open_database())}
    before = load(runs["team", "accepted"])
    forked = stored(fork(before.run_id))
    paid = [call.kind for call in forked.calls.values() if not call.reused]
    assert (forked.root.output, paid, server.requests) == (before.root.output, [], [])
    assert any(call.tool_calls for call in forked.calls.values())

    paused = load(runs["condominio", "paused"])
    resumed = stored(resume(paused.run_id))
    assert [resumed.calls[key].ended for key in paused.calls] == [
        call.ended for call in paused.calls.values()
    ]
    assert len({call.fingerprint for call in resumed.calls.values()}) == len(resumed.calls)
