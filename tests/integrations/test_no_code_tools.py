"""The n8n workflow and the Flowise tool."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from elroi.gateway.catalog import SCRIPTED_LABEL, SIMULATED_LABEL
from tests import ROOT
from tests.support.gateway import stored_runs

FILES = {
    "n8n": ROOT / "integrations" / "n8n" / "elroi-squad-workflow.json",
    "flowise": ROOT / "integrations" / "flowise" / "elroi-squad-tool.json",
}
ANSWER = f"{SIMULATED_LABEL}{SCRIPTED_LABEL}Pronto."
AWKWARD = 'Diga "olá" por R$50,\ncom {{ 2+2 }} e ${isto}'


@pytest.fixture
def copywriting(desk):
    """A simulated squad under the id that both files name. It rejects what is hopeless."""
    folder = desk.with_name("copywriting")
    folder.mkdir()
    (folder / "squad.yaml").write_text("agents: [{name: Writer}]")
    (folder / "simulated.yaml").write_text(
        """- {kind: judge, when: [hopeless], reply: '{"feedback": "No.", "score": 5}'}\n- {reply: Pronto.}"""
    )


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize("program", FILES)
def test_the_files_requests_run_a_squad_once(program, gateway, copywriting):
    driver = Path(__file__).parent / "drivers" / "replay.cjs"
    command = ["node", driver, program, FILES[program], gateway.url, gateway.token(), AWKWARD, "hopeless"]
    answer, failure = json.loads(subprocess.check_output(command, timeout=120))
    assert answer == ANSWER
    assert '"status":"open"' in failure["error"]
    assert '"scripted":true' in failure["error"]
    failed, accepted = (gateway.at_rest(run.id)["envelope"] for run in stored_runs())
    assert (accepted["contract"]["input"], failed["circuit_breaker"]["attempt"]) == (AWKWARD, 3)


@pytest.mark.integration
@pytest.mark.timeout(1800)
@pytest.mark.skipif(not shutil.which("n8n"), reason="n8n is not on the PATH")
def test_n8n_itself_imports_and_runs_the_workflow(gateway, copywriting, tmp_path):
    quiet = ("DIAGNOSTICS", "VERSION_NOTIFICATIONS", "TEMPLATES", "COMMUNITY_PACKAGES", "LICENSE_AUTO_RENEW")
    env = os.environ | {f"N8N_{name}_ENABLED": "false" for name in quiet} | {"N8N_USER_FOLDER": str(tmp_path)}

    def n8n(*arguments):
        return subprocess.run(["n8n", *arguments], env=env, capture_output=True, text=True).stdout

    credential = {
        "id": "elroi",
        "name": "Elroi",
        "type": "httpBearerAuth",
        "data": {"token": gateway.token()},
    }
    workflows = [json.loads(FILES["n8n"].read_text()) | {"id": name} for name in ("sound", "hopeless")]
    for workflow, text in zip(workflows, (AWKWARD, "hopeless"), strict=True):
        _, request, http, _ = workflow["nodes"]
        http["credentials"] = {"httpBearerAuth": {"id": "elroi", "name": "Elroi"}}
        for field in request["parameters"]["assignments"]["assignments"]:
            field["value"] = {"gateway": gateway.url, "input": text}.get(field["name"], field["value"])
    for kind, content in (("credentials", [credential]), ("workflow", workflows)):
        Path("import.json").write_text(json.dumps(content))
        assert "Successfully imported" in n8n(f"import:{kind}", "--input=import.json")
    assert json.dumps(ANSWER) in n8n("execute", "--id=sound")
    assert "502" in n8n("execute", "--id=hopeless")
    failed, accepted = (gateway.at_rest(run.id)["envelope"] for run in stored_runs())
    assert (accepted["contract"]["input"], failed["circuit_breaker"]["attempt"]) == (AWKWARD, 3)
