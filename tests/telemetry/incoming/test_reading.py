"""A trace becomes a run that says what happened, and no more."""

import gzip
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elroi.analysis.blame import blame
from elroi.errors import InputError
from elroi.service.history import delete_runs
from elroi.service.runs import load
from elroi.service.sharing import export_run, import_runs
from elroi.sharing.bundle import read_bundle, write_bundle
from elroi.telemetry.incoming.calls import model_calls
from elroi.telemetry.incoming.otlp import read_file, spans_of
from elroi.telemetry.incoming.recipes import EXPORTER, RECIPES
from elroi.telemetry.incoming.run_log import RunLog, run_id_of
from elroi.trace.report import describe
from tests import ROOT
from tests.support.traces import QUESTION, chat, imported, origins, request, sample, span

ANSWERED_CALLS = {
    "langgraph": 4,
    "langgraph_two_instrumentors": 4,
    "langgraph_parallel": 5,
    "openai_agents": 4,
    "agents_as_tools": 6,
    "langgraph_genai": 5,
    "pydantic_ai": 6,
    "openai_sdk": 4,
    "anthropic_and_openai": 5,
    "adk": 5,
    "adk_openinference": 5,
    "crewai": 5,
}
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"


@pytest.mark.parametrize(("name", "calls"), ANSWERED_CALLS.items())
def test_blame_finds_the_agent_and_the_tool_and_each_call_counts_once(name, calls):
    trace = imported(name)
    shown = describe(trace)
    assert origins(trace, "Einstein") == [("output", "researcher")]
    assert origins(trace, "12 March") == [("tool", "building_facts")]
    assert blame(trace, "Einstein").path[-1].execution.agent.id == "writer"
    assert (sum(call["status"] == "done" for call in shown["calls"]), shown["tokens_used"]) == (
        calls,
        110 * calls,
    )
    assert shown["cost_usd"] >= calls * 2e-5
    assert QUESTION in trace.spec.prompt
    assert (shown["attempts"], shown["quality_score"], trace.root.last.plan, trace.gaps) == (
        [],
        None,
        None,
        "",
    )
    assert "circuit_breaker" not in shown["envelope"]


def test_steps_nest_under_the_agent_whose_tools_they_are_and_one_may_fail():
    steps = [(s.id, s.agent.id, s.depends_on, s.status) for s in imported("agents_as_tools").steps]
    assert steps == [
        ("s1", "house", (), "done"),
        ("s2", "writer", ("s1",), "done"),
        ("s2.s1", "researcher", (), "done"),
        ("s2.s2", "historian", (), "done"),
        ("s2.s3", "critic", (), "failed"),
    ]


@pytest.mark.parametrize(
    ("name", "cure", "tokens"),
    [
        ("langgraph_long", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000", None),
        ("openai_sdk_no_content", CAPTURE, 440),
        ("openai_sdk_event_only", CAPTURE, 440),
    ],
)
def test_missing_content_is_named_with_its_cure_and_nobody_is_blamed(name, cure, tokens):
    trace = imported(name)
    found = blame(trace, "Einstein")
    assert (found.origins, describe(trace)["tokens_used"]) == ([], tokens)
    assert "cannot tell" in found.caveat
    assert cure in found.caveat
    assert [step.agent.id for step in trace.steps] == ["house", "researcher", "writer"]


@pytest.mark.parametrize("logs_first", [True, False])
def test_content_that_came_as_logs_joins_its_calls(logs_first):
    files = [json.dumps(sample(f"openai_sdk_event_only{end}")).encode() for end in ("", ".logs")]
    for data in files[:: -1 if logs_first else 1]:
        batch = import_runs(data, "trace.json")
    trace = load(batch.imported[0].run_id)
    assert (origins(trace, "Einstein"), trace.gaps) == ([("output", "researcher")], "")


def test_a_reply_is_read_from_the_whole_response_where_it_is_not_flattened():
    trace = imported("agents_streamed_chat")
    assert (trace.gaps, origins(trace, "Einstein")) == ("", [("output", "researcher")])
    assert trace.root.output.startswith("Yes: your building")


def test_a_loop_has_a_step_for_each_turn_and_an_extract_is_followed():
    trace = imported(
        request(
            span(1, "job", 0, 9),
            span(2, "drafter", 0, 1, 1),
            chat(3, 0, 2, "Draft.", "Who?", '{"name": "Einstein", "sure": false}'),
            span(4, "editor", 2, 3, 1),
            chat(5, 2, 4, "Edit.", "Polish this name: Einstein", "Mr Einstein"),
            span(6, "drafter", 4, 5, 1),
            chat(7, 4, 6, "Draft.", "Mr Einstein", "It is Mr Einstein."),
        )
    )
    assert [step.agent.id for step in trace.steps] == ["drafter", "editor", "drafter"]
    assert [each.execution.id for each in blame(trace, "Einstein").path] == ["s1", "s2", "s3"]


def test_what_the_program_put_in_is_never_blamed_on_an_agent():
    found = {
        "openinference.span.kind": "RETRIEVER",
        "retrieval.documents.0.document.content": "Built by Niemeyer.",
    }
    trace = imported(
        request(
            span(1, "job", 0, 9),
            chat(2, 0, 1, "Guess.", "Who built it?", "Perhaps Gaudi did it."),
            span(3, "archive", 1, 2, 1, found),
            chat(
                4,
                2,
                1,
                "Never name Gaudi, ever.",
                "It is in Recife. Built by Niemeyer.",
                "Niemeyer, in Recife.",
            ),
        )
    )
    assert origins(trace, "Niemeyer") == [("tool", "archive")]
    assert origins(trace, "Recife") == [("message", None)]
    assert origins(trace, "Gaudi") == [("output", "Guess"), ("persona", "Never name Gaudi")]


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [{"content": "Bali is dry."}]},
        {"openinference.span.kind": "TOOL", "output.value": "Bali is dry."},
    ],
)
def test_a_retrieval_and_a_tool_that_was_traced_by_hand_are_blamed_for_what_they_gave(attributes):
    call = chat(3, 2, 1, "Use this: Bali is dry.", "Where to?", "Bali.")
    trace = imported(request(span(1, "app", 0, 9), span(2, "guide", 0, 1, 1, attributes), call))
    assert origins(trace, "Bali") == [("tool", "guide")]


def test_a_function_call_of_the_older_kind_is_a_tool_call():
    def llm(number, *messages):
        values = {f"llm.{key}": value for message in messages for key, value in message.items()}
        return span(number, "llm", number, number + 0.5, 1, values | {"openinference.span.kind": "LLM"})

    def message(place, role, **fields):
        return {f"{place}.message.{key}": value for key, value in (fields | {"role": role}).items()}

    asked = message("input_messages.0", "user", content="Where to?")
    first = llm(2, asked, message("output_messages.0", "assistant", function_call_name="guide"))
    second = llm(
        3,
        asked,
        message("input_messages.1", "assistant", function_call_name="guide"),
        message("input_messages.2", "function", name="guide", content="Bali is dry."),
        message("output_messages.0", "assistant", content="Bali."),
    )
    assert origins(imported(request(span(1, "app", 0, 9), first, second)), "Bali") == [("tool", "guide")]


@pytest.mark.parametrize("in_sight", [False, True])
def test_an_agent_in_another_service_counts_as_one_call_unless_its_own_are_in_the_trace(in_sight):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "scout"}
    spans = [span(1, "app", 0, 9), chat(2, 1, 1, "You scout.", "Where to?", "Bali is dry.", agent, kind=3)]
    spans += [chat(3, 1, 2, "You scout.", "Where to?", "Bali is dry.")] * in_sight
    trace = imported(request(*spans, chat(4, 3, 1, "You write.", "Notes: Bali is dry.", "Bali.")))
    assert (origins(trace, "Bali"), len(trace.calls)) == ([("output", "scout")], 2)


def test_identical_calls_side_by_side_both_count_and_a_wrapper_of_two_does_not():
    total = {"gen_ai.usage.input_tokens": 200, "gen_ai.usage.output_tokens": 20}
    calls = (chat(n, 0, 1, "Vote.", "Yes or no?", "Yes.") for n in (2, 3))
    assert (
        describe(imported(request(chat(1, 0, None, "Vote.", "Yes or no?", "Yes.", total), *calls)))[
            "tokens_used"
        ]
        == 220
    )


def test_a_call_with_no_count_or_no_price_is_unknown_and_never_free():
    uncounted = dict.fromkeys(("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"))
    shown = describe(imported(request(chat(1, 0, None, "Hi.", "Hi?", "Hello.", uncounted))))
    assert (shown["tokens_used"], shown["cost_usd"]) == (None, None)
    assert "include_usage" in shown["envelope"]["warnings"][0]
    own = chat(1, 0, None, "Hi.", "Hi?", "Hello.", {"gen_ai.request.model": "my-own"}, traceId="cd" * 16)
    assert describe(imported(request(own)))["cost_usd"] is None


def test_a_program_that_raised_is_a_failed_run():
    raised = {"status": {"code": 2, "message": "KeyError: 'city'"}}
    trace = imported(request(span(1, "job", 0, 2, **raised), chat(2, 0, 1, "Hi.", "Hi?", "Hello.")))
    assert (trace.status, trace.failure.message, trace.steps[0].output) == (
        "failed",
        "KeyError: 'city'",
        "Hello.",
    )


def test_the_older_forms_of_the_genai_conventions_are_read():
    bare = dict.fromkeys(("gen_ai.input.messages", "gen_ai.output.messages"))
    adk = {
        "gcp.vertex.agent.llm_request": {
            "config": {"system_instruction": "Be brief."},
            "contents": [{"role": "user", "parts": [{"text": "Who?"}]}],
        },
        "gcp.vertex.agent.llm_response": {"content": {"role": "model", "parts": [{"text": "Einstein."}]}},
        "gen_ai.operation.name": None,
    }
    flat = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "And?",
        "gen_ai.completion.0.content": "Curie.",
    }
    trace = imported(
        request(
            span(1, "job", 0, 9),
            chat(2, 0, 1, "", "", "", bare | adk),
            chat(3, 0, 2, "", "", "", bare),
            chat(4, 2, 1, "", "", "", bare | flat),
        )
    )
    said = [([s.text for s in call.segments], call.output) for call in trace.calls.values()]
    assert said == [(["Be brief.", "Who?"], "Einstein."), (["And?"], "Curie.")]


def test_an_export_comes_back_and_a_bare_one_holds_no_context():
    trace = imported("pydantic_ai")
    whole, bare = (export_run(trace.run_id, "json", contexts=kept).data for kept in (True, False))
    page = export_run(trace.run_id, "html").data.decode()
    assert "Trace from pydantic-ai" in page
    assert b"Look up facts" not in bare
    delete_runs([trace.run_id])
    import_runs(whole, "run.json")
    assert origins(load(trace.run_id), "Einstein") == [("output", "researcher")]


def test_a_file_may_be_zipped_or_hold_a_request_on_each_line_and_is_imported_once():
    lines = "\r\n".join(json.dumps(sample(name)) for name in ("openai_sdk", "pydantic_ai"))
    assert [run.new for run in import_runs(gzip.compress(lines.encode()), "a.gz").imported] == [True, True]
    assert [run.new for run in import_runs(lines.encode("utf-16"), "a.json").imported] == [False, False]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps(request(span(1, "GET /", 0, 1))), "holds no model call"),
        (json.dumps(sample("openai_sdk"))[:900], "cut off"),
        ('{"resourceSpans": 3}', "not valid OTLP"),
    ],
    ids=["no call", "cut off", "another shape"],
)
def test_a_file_that_makes_no_run_says_why(data, cause):
    with pytest.raises(InputError, match=cause):
        import_runs(data.encode(), "trace.json")


JUNK = st.sampled_from(
    ["", "[", "{}", "[[]]", "[1, null]", '[{"parts": 3}]', '[{"role": [], "content": {}}]', "-1", "\0"]
)


@settings(max_examples=25)
@given(
    name=st.sampled_from(["openai_agents", "agents_as_tools", "pydantic_ai", "adk", "langgraph"]),
    random=st.randoms(use_true_random=True),
    junk=JUNK,
)
def test_any_part_of_a_trace_however_odd_makes_a_whole_log(name, random, junk):
    records = [r for r in _records(name) if random.random() < 0.8]
    spans = spans_of(records)
    for each in spans:
        each.attributes = {
            key: junk if random.random() < 0.1 else value for key, value in each.attributes.items()
        }
        if random.random() < 0.2:
            each.start = each.end = random.choice(spans).start
    spans.sort(key=lambda each: each.start)
    if calls := model_calls(spans):
        log = RunLog(spans, calls, lambda *_: None).written(run_id_of("t", "1"), "t", "1", 1)
        assert len(read_bundle(write_bundle(log), "run").log) == len(log)


@cache
def _records(name):
    return read_file(json.dumps(sample(name)).encode(), name).records


def test_the_docs_give_each_recipe_as_the_runs_page_does():
    page = (ROOT / "docs" / "traces.md").read_text(encoding="utf-8")
    parts = [part for each in RECIPES.values() for part in (each.lines, *each.requirements, *each.variables)]
    assert [part for part in (EXPORTER, *parts) if part not in page] == []
