"""The example, from the browser, against a real model. Its words are not ours to assert: only the wiring is."""

import os
import shutil
import urllib.request

import pytest
from playwright.sync_api import expect

from elroi.service.runs import load
from elroi.squad.loader import load_squad
from elroi.squad.schema import FixedStep
from elroi.squad.writer import squad_to_yaml
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from elroi.trace.totals import add_up
from tests import ROOT

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(1500)]

URL = os.environ.get("LOCAL_MODEL_URL", "http://127.0.0.1:18431/v1")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_example_runs_from_the_browser_on_a_real_model(start_app, chromium, home, tmp_path, wiki, api):
    try:
        urllib.request.urlopen(f"{URL}/models", timeout=10).close()
    except OSError:
        pytest.fail(f"No model server answers at {URL}. Start one, or set LOCAL_MODEL_URL.")
    folder = shutil.copytree(ROOT / "squads" / "condominio", tmp_path / "squads" / "condominio")
    squad = load_squad(folder)
    # A small model rambles, and its scores mean little.
    for agent in squad.agents:
        squad = squad.with_agent(agent.id, options={"max_tokens": 500 if agent.is_manager else 60})
    # llama.cpp holds a reply to its schema on Chat Completions alone, and a small model cannot plan without that.
    if api != "chat":
        steps = tuple(
            FixedStep(id=name, agent=name, depends_on=()) for name in squad.agent(squad.lead).subagents
        )
        squad = squad.with_agent(squad.lead, plan=steps, options={"max_tokens": 60})
    gate = squad.quality_gate.model_copy(update={"min_axioma_score": 0, "judge": "chat/local"})
    (folder / "squad.yaml").write_text(
        squad_to_yaml(squad.model_copy(update={"quality_gate": gate})), "utf-8"
    )
    home.mkdir(exist_ok=True)
    address = URL.removesuffix("/v1") if api == "messages" else URL
    (home / "config.yaml").write_text(
        f"providers:\n  own: {{base_url: '{address}', api: {api}, models: [local]}}\n  chat: {{base_url: '{URL}'}}"
    )
    page = chromium.open(start_app().url)

    page.get_by_role("button", name=squad.examples[0]).click()
    page.locator("[data-run-status=accepted], [data-run-status=failed]").wait_for(timeout=1_400_000)

    trace = load(list_runs(open_database())[0].id)
    totals = add_up(trace.calls.values())
    assert (trace.status, trace.simulated) == ("accepted", False), trace.failure
    assert {call.kind for call in trace.calls.values()} >= {
        "plan" if api == "chat" else "step",
        "answer",
        "judge",
    }
    written = [call for call in trace.calls.values() if call.kind in ("step", "answer")]
    assert {(call.model, "input" in call.request) for call in written} == {("own/local", api == "responses")}
    assert (totals.tokens > 0, totals.cost, 0 <= trace.root.last.score <= 100) == (True, None, True)
    # A second attempt reuses the steps of the first.
    finished = page.locator(".el-step[data-status=done], .el-step[data-status=reused]")
    expect(finished).to_have_count(len(trace.root.last.steps))
    expect(page.locator("[data-run-status]")).not_to_contain_text("Simulated")
    page.screenshot(path=tmp_path / "run.png", full_page=True)
