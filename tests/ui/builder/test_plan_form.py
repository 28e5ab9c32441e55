"""A fixed plan, edited in the form, drawn as a flow, and frozen from a run."""

import re

import pytest

from elroi.errors import InputError
from elroi.service import runs
from elroi.squad import plan_edits
from elroi.squad.loader import load_squad, read_squad_text
from elroi.ui.builder.org_chart import chart_html
from tests import ROOT
from tests.support.browser import page_text, press, source_key

TRIAGE = (ROOT / "squads/triage/squad.yaml").read_text("utf-8")


def squad_of(text):
    return read_squad_text(text, "triage").outline


def wiring(text):
    return [(s.id, s.depends_on, [check.step for check in s.when]) for s in squad_of(text).plan]


def test_a_renamed_step_is_followed_by_what_names_it():
    text = plan_edits.set_answer_from(TRIAGE, None, "classify")

    text = plan_edits.set_step_field(text, None, 0, "id", " sort ")

    assert wiring(text)[:2] == [("sort", (), []), ("orders", ("sort",), ["sort"])]
    assert squad_of(text).answer_from == "sort"


def test_moving_and_removing_keep_the_chain_whole():
    text = plan_edits.remove_step(plan_edits.move_step_up(TRIAGE, None, 2), None, 0)

    assert wiring(text) == [("billing", (), []), ("orders", ("billing",), []), ("reply", ("orders",), [])]


@pytest.mark.parametrize(
    ("edit", "arguments", "said"),
    [
        (plan_edits.move_step_up, (1,), "which it does not depend on"),
        (plan_edits.set_step_field, (0, "depends_on", ["reply"]), "cycle"),
        (plan_edits.set_step_field, (0, "id", "Reply"), "Another step has the id"),
        (plan_edits.set_step_field, (3, "id", "a.b"), "may hold"),
        (plan_edits.add_condition, (3, "regex", "("), "regex|expression"),
    ],
)
def test_an_edit_that_would_break_the_plan_is_refused(edit, arguments, said):
    with pytest.raises(InputError, match=said):
        edit(TRIAGE, None, *arguments)


def test_a_plan_with_a_mistyped_agent_is_not_rewritten_without_it():
    with pytest.raises(InputError, match="Fix line"):
        plan_edits.add_step(TRIAGE.replace("  - reply\n", "  - replay\n"), None, "orders")


def test_the_flow_puts_steps_that_need_not_wait_in_one_stage():
    text = plan_edits.add_agent_as_step(TRIAGE, "Última revisão")
    text = plan_edits.set_step_field(text, None, 2, "depends_on", ["classify"])

    stages = chart_html(squad_of(text)).split("sq-stage")[1:]

    assert [re.findall(r'data-step="([^"]+)"', stage) for stage in stages] == [
        ["classify"],
        ["orders", "billing"],
        ["reply"],
        ["ultima-revisao"],
    ]
    assert "After billing" in stages[2]
    assert "If classify · category · equals: refund or delivery" in stages[1]


def test_a_runs_plan_is_frozen_and_then_edited(desk_library, app_test):
    trace = runs.start(desk_library.load("desk"), "When did it open?").wait()
    lead = trace.squad.lead

    frozen = press(app_test("runs", run=trace.run_id), "run.freeze", "freeze.save")
    assert "has this plan" in page_text(frozen)
    assert [step.id for step in desk_library.load("desk").agent(lead).plan] == [s.id for s in trace.steps]
    for squad in (desk_library.load("desk"), load_squad(ROOT / "squads/triage")):
        fixed = runs.start(squad, "Where is my order 1006?").wait()
        keys = [source_key(each) for each in app_test("runs", run=fixed.run_id).button]
        assert fixed.steps and keys and "run.freeze" not in keys

    builder = app_test("squads")
    builder.segmented_control(key="builder.section").set_value("Plan").run()
    next(box for box in builder.selectbox if box.label == "The answer comes from").set_value("s1").run()
    next(each for each in builder.button if each.label == "Save").click().run()
    assert desk_library.load("desk").agent(lead).answer_from == "s1"
