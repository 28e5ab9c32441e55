import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import wait_for_idle
from tests.support.loopback import plan
from tests.support.teams import make_squad, run_team

pytestmark = pytest.mark.browser

# Keeps what the page sends to Streamlit until `letGo`, which may send only the first few.
HOLD = """() => {
  const send = WebSocket.prototype.send
  window.held = []
  WebSocket.prototype.send = function (request) {
    const copy = request.slice()
    held.push(() => send.call(this, copy))
  }
  window.letGo = (count = Infinity) => {
    for (const go of held.splice(0, count)) go()
    if (count === Infinity) WebSocket.prototype.send = send
  }
}"""


def test_ticks_tabs_and_steps_show_at_once_and_the_address_follows(crew, start_app, chromium):
    crew.says(plan=plan(("a", "One."), ("b", "Two.")))
    for number in range(3):
        run_team(make_squad(), f"Question {number}.")
    page = chromium.open(f"{start_app().url}/runs")
    boxes, open_tabs = page.locator(".el-run-row input"), page.get_by_role("tab", selected=True)

    expect(boxes).to_have_count(3)
    boxes.evaluate_all("boxes => boxes.slice(1).forEach(box => box.click())")
    expect(page.get_by_text("2 selected")).to_be_visible()
    for count in (3, 0):
        page.locator(".st-key-runs-all label").click()
        expect(page.locator(".el-run-row :checked")).to_have_count(count)

    page.get_by_role("link", name="Question 1.").click()
    expect(open_tabs).to_have_text(["Overview"])
    wait_for_idle(page)
    page.evaluate(HOLD)
    page.get_by_role("button", name="Inspect s2").click()
    expect(page.locator(".el-exchange").first).to_contain_text("Two.")
    expect(page.locator('.el-call[aria-current="true"]')).to_be_focused()
    page.wait_for_function("held.length == 1")
    page.get_by_role("tab", name="Context and reply").press("ArrowRight")
    expect(page.locator(".el-raw")).to_contain_text("Two.")

    # The answer to the first click does not take the second back.
    page.wait_for_function("held.length == 2")
    page.evaluate("letGo(1)")
    expect(page).to_have_url(re.compile("tab=inspector"))
    wait_for_idle(page)
    assert open_tabs.all_inner_texts() == ["Inspector", "Raw request"]
    page.evaluate("letGo()")
    expect(page).to_have_url(re.compile(r"part=raw\+request"))
    wait_for_idle(page)
    page.go_back()
    expect(open_tabs).to_have_text(["Inspector", "Context and reply"])

    page.route("**/feed/preview/**", lambda route: route.abort())
    page.get_by_role("tab", name="Timeline").click()
    expect(page.get_by_text("Critical path")).to_be_visible()
