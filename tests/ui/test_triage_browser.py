"""The triage flow in Chromium: approval in the Playground and in Present, and its plan in the builder."""

import shutil

import pytest
from playwright.sync_api import expect

from elroi.service.runs import load
from elroi.squad.loader import load_squad
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from tests import ROOT
from tests.support.browser import wait_for_run

pytestmark = pytest.mark.browser


def test_a_refund_waits_through_a_restart_and_the_plan_is_edited_in_the_form(start_app, chromium, tmp_path):
    folder = shutil.copytree(ROOT / "squads/triage", tmp_path / "squads/triage")
    app = start_app()
    page = chromium.open(f"{app.url}/?squad=triage")

    def button(name):
        return page.get_by_role("button", name=name).filter(visible=True)

    button("The kettle from order 1001").click()
    expect(page.locator(".el-arguments")).to_have_text("order_id1001amount_usd49")
    app.restart()
    page.reload()
    button("Approve").dblclick()
    wait_for_run(page)
    expect(page.locator(".el-answer")).to_contain_text("We have refunded $49")
    [run] = list_runs(open_database())
    uses = [use for call in load(run.id).calls.values() for use in call.tools.values()]
    assert [(use.request.name, use.approved_by) for use in uses] == [
        ("demo_lookup_order", None),
        ("demo_refund", "app"),
    ]

    page.goto(f"{app.url}/present?squad=triage")
    button("The kettle from order 1001").click()
    expect(page.locator(".pr-panel")).to_contain_text("Billing asks for approval to use demo_refund.")
    expect(page.locator(".pr-panel .el-arguments")).to_contain_text("1001")
    button("Deny").click()
    expect(page.locator(".pr-answer")).to_contain_text("your refund was not approved")

    page.goto(f"{app.url}/squads?squad=triage")
    expect(page.locator(".sq-step[data-step=billing]")).to_contain_text(
        "If classify · category · equals: refund"
    )
    page.get_by_role("tab", name="Form").click()
    page.get_by_text("Plan", exact=True).click()
    button("Add step").click()
    expect(page.locator(".sq-step")).to_have_count(5)
    button("Add condition").last.click()
    page.get_by_label("JSON field").filter(visible=True).fill("category")
    page.get_by_label("Its text, number or tool").filter(visible=True).fill("other")
    page.keyboard.press("Enter")
    expect(page.locator(".sq-step[data-step=reply-2]")).to_contain_text("equals: other")
    expect(button("Add condition").last).to_be_focused()
    page.get_by_label("Instruction of step 5").fill("Shorten it.")
    button("Save").first.click()
    expect(page.get_by_text("Saved as version").first).to_be_visible()
    added = load_squad(folder).plan[-1]
    assert (added.instruction, added.when[0].label) == ("Shorten it.", "classify · category · equals: other")
