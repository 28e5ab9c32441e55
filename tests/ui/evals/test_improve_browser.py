"""The tutorial of docs/fixing.md, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from elroi.squad.library.lookup import open_library
from elroi.squad.library.versions import versions
from tests import ROOT

pytestmark = pytest.mark.browser


def test_three_clicks_lead_from_failing_cases_to_a_proven_fix(start_app, chromium, tmp_path):
    file = shutil.copytree(ROOT / "squads/triage", tmp_path / "squads/triage") / "squad.yaml"
    before = file.read_text()
    page = chromium.open(f"{start_app().url}/evals?squad=triage")

    def button(name):
        return page.get_by_role("button", name=name).filter(visible=True)

    button("Run 30 cases").click()
    expect(page.locator("[data-test-status=done]")).to_be_visible()
    expect(page.get_by_text("12 failures")).to_be_visible()

    button("Improve").dblclick()
    expect(page.get_by_text("Proven improvement")).to_be_visible(timeout=120_000)
    card = page.locator(".ev-change")
    expect(card.locator("del")).to_have_text("14")
    expect(card.locator("ins")).to_have_text("30")
    expect(card.locator("h3")).to_have_text(["Fixes 12 cases", "Breaks no case"])
    expect(page.locator("[data-search-status=done]")).to_contain_text("Simulated")
    assert file.read_text() == before

    button("Apply").dblclick()
    expect(page.get_by_text("The squad has this change.")).to_be_visible()
    assert file.read_text() == before.replace("within 14 days", "within 30 days")
    assert len(versions(open_library(), "triage")) == 2

    card.get_by_role("button", name="Terse refund").click()
    expect(page.get_by_text("We have refunded $35").first).to_be_visible()
