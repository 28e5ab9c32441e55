import runpy

import pytest
from langchain_core.messages import ToolMessage

from tests import ROOT
from tests.support.gateway import stored_runs
from tests.support.loopback import KEYS, Say, verdict

EXAMPLE = ROOT / "integrations" / "python" / "langgraph_orchestrator.py"


@pytest.mark.filterwarnings("ignore:.*was simulated")
def test_with_no_key_the_example_asks_all_three_squads(capsys):
    runpy.run_path(str(EXAMPLE))["main"]("Lance um app de finanças")
    printed = capsys.readouterr().out
    assert sorted((run.squad_id, run.status) for run in stored_runs()) == [
        (name, "accepted") for name in ("branding", "copywriting", "design")
    ]
    assert printed.count("[SIMULATED") == 3


async def test_a_model_chooses_the_squads_and_hears_of_one_that_fails(server):
    from langchain_openai import ChatOpenAI

    @server.use("openai").respond
    def respond(request):
        if request.model == "coordinator":
            calls = [("branding", {"input": "A name."}), ("design", {"input": "A hopeless logo."})]
            return "Launched." if request.tool_results else Say("", tools=calls)
        return verdict(5) if request.kind == "judge" and "hopeless" in request.text else None

    model = ChatOpenAI(
        model="coordinator", base_url=f"{server.url}/v1", api_key=KEYS["openai"], use_responses_api=False
    )
    graph = runpy.run_path(str(EXAMPLE))["build_orchestrator"](model)
    messages = (await graph.ainvoke({"messages": [("user", "Launch it.")]}))["messages"]
    branding, design = (message for message in messages if isinstance(message, ToolMessage))
    assert (branding.artifact["contract"]["squad_id"], branding.content) == ("branding", "OK.")
    assert (design.status, "circuit breaker opened" in design.content) == ("error", True)
    assert sorted((run.squad_id, run.attempts) for run in stored_runs()) == [("branding", 1), ("design", 3)]
    assert messages[-1].content == "Launched."
