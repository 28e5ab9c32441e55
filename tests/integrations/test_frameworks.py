"""CrewAI, AutoGen and LangChain.js, each installed in an environment of its own under build/integrations/."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from elroi import Envelope
from elroi.gateway.catalog import SIMULATED_LABEL, tool_name
from tests import ROOT
from tests.support.environments import INSTALLED, NO_TELEMETRY, python_with
from tests.support.gateway import asking_the_clerk, stored_runs
from tests.support.loopback import Say, plan, verdict

pytestmark = [pytest.mark.integration, pytest.mark.timeout(1800)]

DRIVERS = Path(__file__).parent / "drivers"
ANSWER = "It opened on 12 March."


@pytest.fixture
def drive(gateway, server, tmp_path):
    """Runs a driver against the gateway, and gives the JSON on its last line."""
    clerk = asking_the_clerk()

    @server.use("openai").respond
    def respond(request):
        if "Crew member" in request.system:
            if request.tool_results:
                return f"The desk says: {request.body['messages'][3]['content']}"
            return Say("", tools=[("desk", {"input": "hopeless" if "hopeless" in request.text else "When?"})])
        if "endless" in request.text:
            return plan(hold=threading.Event())
        return verdict(5) if request.kind == "judge" and "hopeless" in request.text else clerk(request)

    def run(*command, cancels=True):
        env = os.environ | gateway.env | NO_TELEMETRY | {"OTEL_SDK_DISABLED": "true"}
        env |= {"PYTHONPATH": str(ROOT / "integrations" / "python"), "HOME": str(tmp_path)}
        with subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as driver:
            if cancels:
                server.wait_until(
                    lambda: driver.poll() is not None or any("endless" in r.text for r in server.requests),
                    600,
                )
            output, _ = driver.communicate("\n")
        assert driver.returncode == 0, output
        return json.loads(output.splitlines()[-1])

    return run


def endings():
    return [(run.status, run.attempts) for run in reversed(stored_runs())]


def test_a_crew_uses_the_tool_from_the_exported_definition(drive, cli, desk, server):
    python = python_with("crewai", "crewai>=1.15,<2")
    Path("desk.json").write_text(cli("schema", desk).stdout, encoding="utf-16")
    answer, envelope = drive(
        python,
        DRIVERS / "use_crewai.py",
        "desk.json",
        f"{server.url}/v1",
        "When?",
        "Be hopeless",
        cancels=False,
    )
    assert answer == f"The desk says: {ANSWER}"
    assert Envelope.model_validate(envelope).circuit_breaker.status == "open"
    assert endings() == [("accepted", 1), ("failed", 3)]


def test_squads_take_turns_in_an_autogen_team(drive):
    first, second, envelope = drive(
        python_with("autogen", "autogen-agentchat>=0.7,<0.8"), DRIVERS / "use_autogen.py"
    )
    assert first == ["desk", ANSWER, "When?"]
    assert second == ["second", ANSWER, f"user: When?\n\ndesk: {ANSWER}"]
    assert Envelope.model_validate(envelope).circuit_breaker.status == "open"
    assert endings() == [("accepted", 1), ("accepted", 1), ("failed", 3), ("cancelled", 1)]


@pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")
def test_the_typescript_package_builds_and_runs_a_squad(drive, desk):
    package = INSTALLED / "langchain-js"
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(ROOT / "integrations" / "langchain-js", package, ignore=built, dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=package, check=True)
    driver = shutil.copy(DRIVERS / "use_langchain.mjs", package)
    answers, accepted, opened, text, simulated = drive("node", driver, desk, tool_name("Análise 2"))
    assert answers == [ANSWER] * 3
    assert (accepted["sender"]["tenant_id"], opened["circuit_breaker"]["status"]) == ("acme", "open")
    assert (text.startswith(SIMULATED_LABEL), Envelope.model_validate(simulated).simulated) == (True, True)
    assert endings() == [*[("accepted", 1)] * 3, ("failed", 3), ("cancelled", 1)]
