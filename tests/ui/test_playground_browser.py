"""The main job, in Chromium."""

import json
import signal
import threading

import pytest
from playwright.sync_api import expect

from elroi.store.database import open_database
from elroi.store.listing import RunFilter, count_runs, list_runs
from tests.support.browser import PATIENCE_SECONDS, send_prompt, wait_for_run
from tests.support.loopback import Say, plan

pytestmark = pytest.mark.browser

AWKWARD = "R$50 e R$ 30; run `echo $HOME` <b>now</b> ![chart](http://127.0.0.1:9/chart.png)"
COUNT_MESSAGES = """() => {
  const send = WebSocket.prototype.send
  window.sent = 0
  WebSocket.prototype.send = function (data) { sent++; send.call(this, data) }
}"""
FALLS_SILENT = "new Promise(done => { sent = 0; setTimeout(() => done(sent === 0), 2500) })"


def test_a_prompt_runs_and_its_contexts_open_by_a_link_behind_the_password(start_app, chromium):
    app = start_app(streamlit=True, env={"ELROI_UI_PASSWORD": "abre-te sésamo"})

    def sign_in(address):
        page = chromium.open(address)
        expect(page.get_by_test_id("stApp")).to_have_count(0)
        page.get_by_label("Password").fill("abre-te sésamo")
        page.keyboard.press("Enter")
        return page

    page = sign_in(app.url)
    page.get_by_role("button", name="Was anyone famous").press("Enter")
    wait_for_run(page)
    expect(page.get_by_role("tab", name="Overview")).to_be_focused()
    page.get_by_test_id("stChatInputTextArea").press_sequentially("And")
    room, scrolled = page.get_by_test_id("stMain").evaluate(
        "e => [e.scrollHeight - e.clientHeight, e.scrollTop]"
    )
    assert room > 0
    assert scrolled == 0
    expect(page.locator(".el-answer")).to_contain_text("Einstein")
    expect(page.locator("[data-run-status]")).to_contain_text("Simulated")
    expect(page.locator(".el-step[data-status=done]")).to_have_count(3)
    expect(page.locator(".el-gate")).to_contain_text("Breaker closed")
    expect(page.get_by_test_id("stAppDeployButton")).to_have_count(0)

    page.locator(".el-node", has_text="Researcher").click()
    expect(page.locator(".el-segment", has_text="Output of s1")).to_contain_text("12 March 2014")
    page.get_by_role("tab", name="Envelope").click()
    expect(page.locator(".el-raw")).to_contain_text('"agent_id": "researcher"')
    page.wait_for_url("**part=envelope**")
    link = page.url
    page.get_by_role("tab", name="Timeline").click()
    expect(page.locator(".el-timeline:not(.el-path) .el-lane")).to_have_count(6)

    expect(sign_in(link).locator(".el-raw")).to_contain_text('"agent_id": "researcher"')


@pytest.mark.slow
def test_a_run_outlives_clicks_pages_and_a_reload_and_tabs_do_not_mix(
    start_app, chromium, server, configure, tmp_path
):
    # A held stream must not count as stalled, however long a busy machine takes to click around.
    configure("timeouts: {stall: 600, first_token: 600}")
    agents = [{"name": "Lead", "description": "I lead.", "subagents": ["Aide"]}, {"name": "Aide"}]
    (tmp_path / "squads/desk").mkdir(parents=True)
    (tmp_path / "squads/desk/squad.yaml").write_text(json.dumps({"agents": agents, "examples": [AWKWARD]}))
    go_on, never = threading.Event(), threading.Event()

    def respond(request):
        if request.kind == "judge":
            return None
        if "Other tab" in request.user:
            return plan() if request.kind == "plan" else Say("Never", hold=never)
        if "Shorter" in request.user:
            return plan() if request.kind == "plan" else "Short."
        if request.kind == "plan":
            return plan(("aide", "Task one"), ("aide", "Task two", ["s1"]), ("aide", "Task three", ["s2"]))
        if "I lead." in request.system:
            return AWKWARD
        return Say("Half way there", hold=go_on, after=2) if request.user.endswith("Task two") else "Fine."

    server.use("openai").respond(respond)
    app = start_app()
    page = chromium.open(app.url)
    page.get_by_role("button", name="R$50 e R$ 30").click()
    second_step = page.locator("[data-step=s2][data-status=running]")
    expect(second_step).to_contain_text("Half way")
    address = page.url

    page.get_by_role("button", name="Inspect s2").click()
    expect(page.locator(".el-reply")).to_contain_text("Half way")
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_text("Model aliases", exact=True)).to_be_visible()
    page.get_by_role("link", name="Playground").click()
    expect(second_step).to_contain_text("Half way")
    page.reload()
    expect(second_step).to_contain_text("Half way")
    assert page.url == address
    page.evaluate(COUNT_MESSAGES)
    page.wait_for_function("sent > 1")

    other = page.context.new_page()
    other.goto(address.partition("?")[0])
    send_prompt(other, "Other tab")
    server.wait_until(lambda: server.in_flight == 2 and server.requests[-1].kind == "text")
    other.get_by_role("button", name="Stop").click()
    wait_for_run(other, "cancelled")
    expect(other.locator(".el-step")).to_have_count(0)
    other.close()

    page.get_by_test_id("stChatInputTextArea").fill("Shorter")
    go_on.set()
    wait_for_run(page)
    answer = page.locator(".el-answer .el-prose")
    expect(answer).to_have_text("R$50 e R$ 30; run echo $HOME <b>now</b> [image: chart]")
    assert len([request for request in server.requests if "Other tab" not in request.user]) == 6

    page.get_by_test_id("stChatInputTextArea").press("Enter")
    expect(answer).to_have_text("Short.")
    wait_for_run(page)
    expect(page.locator(".el-turns")).to_contain_text("R$50 e R$ 30")
    assert count_runs(open_database(), RunFilter()) == 3

    assert any(page.evaluate(FALLS_SILENT) for _ in range(4))

    send_prompt(page, "Other tab")
    wait_for_run(page, "running")
    app.process.send_signal(signal.SIGINT)
    assert app.process.wait(PATIENCE_SECONDS) == 0
    assert list_runs(open_database())[0].status == "cancelled"
    assert "Traceback" not in app.log
