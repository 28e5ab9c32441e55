import pytest

from elroi.service import control, runs
from elroi.squad.loader import load_squad
from elroi.ui.run.approval import arguments_html
from tests import ROOT
from tests.support.browser import page_text, press, source_key


@pytest.fixture
def paused(monkeypatch):
    monkeypatch.setenv("ELROI_SQUADS", str(ROOT / "squads"))
    return runs.start(load_squad(ROOT / "squads/triage"), "Refund order 1001.").wait()


def decisions(app):
    return [source_key(each) for each in app.button if source_key(each).startswith("approval.")]


@pytest.mark.parametrize("page", ["runs", "present"])
def test_a_visitor_sees_the_arguments_and_cannot_approve(paused, app_test, monkeypatch, page):
    owner = app_test(page, run=paused.run_id)
    approve, _ = decisions(owner)
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    monkeypatch.setattr("elroi.ui.visitors.visitor", lambda: paused.spec.tenant)

    visitor = press(owner, approve)

    assert decisions(visitor) == [] and "amount_usd 49" in page_text(visitor)
    assert control.attach(paused.run_id).wait(60).seq == paused.seq


def test_arguments_stay_text_and_hide_nothing(paused):
    [approval] = paused.approvals
    approval.arguments = '{"to": "<b>ana\u202emoc</b>"}'

    assert "&lt;b&gt;ana\\u202emoc&lt;/b&gt;" in arguments_html(approval)
