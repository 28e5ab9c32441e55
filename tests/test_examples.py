"""Every example squad, with one provider's key alone, on a server that refuses what that provider refuses."""

import json

import pytest
from click.testing import CliRunner

from elroi.cli.main import elroi
from elroi.service.runs import load
from elroi.squad.loader import load_squad
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from elroi.trace.report import warnings_of
from tests import ROOT
from tests.support.browser import page_text
from tests.support.loopback import Say, plan
from tests.support.teams import wait_for

# Triage waits for approval, and has tests of its own on every API.
SQUADS = [
    load_squad(p.parent) for p in sorted((ROOT / "squads").rglob("squad.yaml")) if p.parent.name != "triage"
]
ARGUMENTS = {"wikipedia_search": {"query": "Kerouac"}, "calculator": {"expression": "6*7"}, "date": {}}


def every_agent_and_tool(request):
    if request.kind == "plan":
        agents = request.schema["properties"]["steps"]["items"]["properties"]["agent"]["enum"]
        return plan(*((agent, "Do your part.") for agent in agents), reasoning="Who can help?")
    if request.tools and not request.tool_results:
        calls = [(name, ARGUMENTS[name]) for name in request.tools if name in ARGUMENTS]
        return Say(None, tools=calls * 2, reasoning="I need facts.")
    return Say("All done.", reasoning="Hm.") if request.kind == "text" else None


@pytest.fixture(params=["openai", "anthropic"])
def provider(request, server, wiki):
    server.use(request.param).respond(every_agent_and_tool)
    return request.param


def check_runs(server, provider):
    traces = {run.squad_id: load(run.id) for run in list_runs(open_database())}
    assert len(traces) == len(SQUADS) == 6
    for squad in SQUADS:
        trace = traces[squad.id]
        calls = trace.calls.values()
        assert (trace.status, trace.simulated, warnings_of(trace.root)) == ("accepted", False, [])
        assert {call.model.partition("/")[0] for call in calls} == {provider}
        assert {call.execution.agent.id for call in calls if call.tools} == {
            a.id for a in squad.agents if a.tools
        }
        assert [use.result for call in calls for use in call.tools.values() if use.is_error] == []
        assert all("I need facts." in call.reasoning for call in calls if call.tools)
        assert [note for call in calls for note in call.notes if "Responses" not in note] == []
    # At any address but its own, OpenAI is first asked on Chat Completions.
    assert [fail.message for _, fail in server.refused if "/v1/responses" not in fail.message] == []


def test_they_run_from_the_command_line(server, provider):
    for squad in SQUADS:
        result = CliRunner().invoke(elroi, ["run", squad.id, squad.examples[0], "--json"])
        assert (result.exit_code, json.loads(result.stdout)["result"]["output"]) == (0, "All done.")
    check_runs(server, provider)


def test_they_run_from_the_playground(server, provider, app_test):
    for squad in SQUADS:
        app = app_test("playground", squad=squad.id)
        assert any(squad.examples[0][:30] in each.label for each in app.button)
        app.chat_input[0].set_value(squad.examples[0]).run()
        wait_for(app.query_params["run"], lambda trace: not trace.live)
        assert "All done." in page_text(app.run())
    check_runs(server, provider)
