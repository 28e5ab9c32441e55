import re
import shutil
import threading

import pytest

from elroi.service.forking import fork
from elroi.service.runs import load, start
from elroi.squad.library.lookup import open_library
from elroi.squad.library.saving import save_persona
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs
from elroi.store.listing import count_runs
from elroi.trace.spec import Breakpoints
from tests import ROOT
from tests.support.browser import page_html, page_text, press
from tests.support.loopback import Fail, Say, plan
from tests.support.teams import instruction, make_squad, run_team, stored, wait_for

STORY = "Alguém famoso nasceu no dia da inauguração do meu condomínio?"
CHAIN = plan(("a", "Date"), ("b", "People", ["s1"]), ("c", "Write", ["s2"]))
STRICT = "Antes de responder, confiro cada data de nascimento."
KEY = "sk-proj-Zx81Qm4Tr7Lp0Vb3Nc6Hs9Dk2Wf5Yg8J"
TABS = ("blame", "fork", "diff", "try", "hints")


@pytest.fixture
def story(tmp_path):
    shutil.copytree(ROOT / "squads" / "condominio", tmp_path / "squads" / "condominio")
    return run_team(open_library().load("condominio"), STORY).run_id


def named(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def at_rest(page):
    """The run that the page shows, once it has ended or paused."""
    run_id = page.query_params["run"]
    trace = wait_for(run_id if isinstance(run_id, str) else run_id[0], lambda trace: not trace.live)
    assert not page.run().exception
    return trace


def test_a_run_has_five_tabs_and_the_address_of_each_part_opens_it(app_test, story):
    def tabs(page, selected=r"\w+"):
        return re.findall(f'role="tab" aria-selected="{selected}".*?>(.*?)<', page_html(page))

    assert tabs(app_test("runs", run=story)) == ["Overview", "Inspector", "Timeline", "Blame", "Fix"]
    for name, title, words in (
        ("hints", "Overview", "No hints"),
        ("Critical path", "Timeline", "waited for"),
        ("fix", "Fix", "Runs again"),
        ("fork", "Fix", "Runs again"),
        ("try", "Fix", "In the run"),
        ("diff", "Fix", "no other run"),
    ):
        page = app_test("runs", run=story, tab=name)
        assert (tabs(page, "true")[0], words in page_text(page)) == (title, True)


def test_blame_says_when_it_finds_nothing_or_cannot_look(app_test, story):
    assert "Not found." in page_text(app_test("runs", run=story, tab="blame", phrase="Newton"))
    assert "Give a few words" in page_text(app_test("runs", run=story, tab="blame", phrase="**"))


def test_a_fork_with_a_new_persona_is_proved_and_the_persona_kept(app_test, story):
    page = app_test("runs", run=story, tab="fork", step="s2", change="persona", phrase="einstein")
    assert "Runs again: s2, s3, the answer. Reused at no cost: s1." in page_text(page)
    assert "as it was" in page_text(press(page, "fork.run"))

    named(page.text_area, "New persona").set_value(STRICT)
    at_rest(press(page, "fork.run"))
    assert "“einstein” is gone from the answer" in page_text(page)

    assert "Saved." in page_text(press(page, "debugger.save"))
    assert open_library().load("condominio").agent("buscador").description.strip() == STRICT


def test_a_fork_takes_the_squad_as_it_is_now(app_test, story):
    page = app_test("runs", run=story, tab="fork", change="squad")
    assert "The squad is as it was" in page_text(page)
    save_persona(open_library(), "condominio", "buscador", STRICT)

    assert "Agent buscador: persona" in page_text(page.run())
    trace = at_rest(press(page, "fork.run"))

    assert [step.reused for step in trace.steps] == [
        True,
        False,
        False,
    ] and "Einstein" not in trace.root.output


def test_forks_show_as_a_tree_that_outlives_its_root(app_test, story):
    child = stored(fork(story, "s2", output="Kerouac")).run_id
    grandchild = stored(fork(child, "s3", model="simulated/other")).run_id

    text = page_text(app_test("runs", run=grandchild, tab="fork"))
    assert text.index("The first run") < text.index("s2: new output") < text.index("s3: new model")

    delete_runs(open_database(), [story])
    assert "s3: new model" in page_text(app_test("runs", run=child, tab="fork"))
    assert "Its fork" in page_text(app_test("runs", run=child, tab="diff"))


def test_a_call_is_tried_and_its_persona_saved_in_one_click(app_test, story):
    page = app_test("runs", run=story, tab="try", call="c3")
    named(page.text_area, "Persona").set_value(STRICT)
    page.selectbox("try.times").set_value(2)
    press(page, "try.run")
    page.session_state[f"try.{story}.c3"].future.result(60)

    assert page_text(page.run()).count("Conferi cada data") == 2
    # The run, its call and the two tries.
    assert page_text(page).count("Scripted") == 4 and "needs a real model" in page_text(page)
    press(page, "debugger.save")
    assert open_library().load("condominio").agent("buscador").description.strip() == STRICT
    assert count_runs(open_database()) == 1

    assert "Saved." in page_text(page)
    text = page_text(named(page.text_area, "Persona").set_value("Something else").run())
    assert ("Saved." in text, "Not saved." in text) == (False, True)


def test_a_view_only_audience_can_look_but_change_nothing(app_test, story, monkeypatch):
    paused = run_team(open_library().load("condominio"), STORY, breakpoints=Breakpoints(plan=True)).run_id
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")

    pages = [app_test("runs", run=story, tab=tab, phrase="einstein") for tab in (*TABS, "inspector")]
    pages += [app_test("runs", run=paused), app_test("playground")]

    assert "Buscador de informações brought it in" in page_text(pages[0])
    keys = [widget.key or "" for page in pages for widget in (*page.button, *page.text_area, *page.toggle)]
    assert [
        key
        for key in keys
        if key.startswith(("blame.fork", "blame.try", "fork.", "try.", "call.", "plan.", "breakpoints."))
    ] == []


def test_every_tab_stands_up_to_a_run_with_no_answer_and_keeps_text_as_text(app_test, crew):
    crew.says(plan=CHAIN, a="<img src=x> R$5 Einstein", b=Fail(401))
    first, second = (run_team(make_squad(), "<img src=x>").run_id for _ in range(2))

    for tab in TABS:
        page = app_test("runs", run=first, tab=tab, phrase="<img src=x>", against=second)
        markup = [each.proto.body for each in page.get("html")] + [
            each.proto.json for each in page.get("bidi_component")
        ]
        assert not page.exception and "<img" not in "".join(markup).replace("\\u003c", "<")
    assert "never reached the answer" in page_text(
        app_test("runs", run=first, tab="blame", phrase="einstein")
    )


def test_a_plan_is_rewired_and_an_invalid_one_is_not_run(app_test, crew):
    crew.says(plan=CHAIN)
    run_id = run_team(make_squad(), breakpoints=Breakpoints(plan=True)).run_id
    page = app_test("runs", run=run_id)

    named(page.multiselect, "Steps that s1 waits for").set_value(["s3"]).run()
    assert "It was not run. The dependencies form a cycle" in page_text(press(page, "paused.continue"))
    assert (load(run_id).status, load(run_id).edited) == ("paused", False)

    named(page.multiselect, "Steps that s1 waits for").set_value([]).run()
    named(page.button, "Remove s2").click().run()
    assert "has no instruction" in page_text(press(page, "plan.add"))
    named(page.selectbox, "Agent of s4").set_value("d")
    named(page.text_area, "Instruction of s4").set_value("Check")
    trace = at_rest(press(page, "paused.continue"))

    assert [(s.id, s.agent.id, s.depends_on) for s in trace.steps] == [
        ("s1", "a", ()),
        ("s3", "c", ("s1",)),
        ("s4", "d", ("s3",)),
    ]
    assert "Edited by a person" in page_text(page)


def test_a_second_tab_shows_an_edit_rather_than_undoing_it(app_test, crew):
    crew.says(plan=CHAIN)
    run_id = run_team(make_squad(), breakpoints=Breakpoints(plan=True)).run_id
    one, other = app_test("runs", run=run_id), app_test("runs", run=run_id)

    named(one.text_area, "Instruction of s1").set_value("The year").run()
    named(other.text_area, "Instruction of s2").set_value("Writers").run()
    named(other.text_area, "Instruction of s3").set_value("Rhyme").run()

    assert [step.instruction for step in load(run_id).root.last.plan] == ["The year", "Writers", "Rhyme"]


def test_breakpoints_show_the_context_and_take_edits(app_test, crew):
    crew.says(plan=CHAIN, a="12 March")
    page = app_test(
        "runs", run=run_team(make_squad(), breakpoints=Breakpoints(before=("b",), after=("b",))).run_id
    )
    assert (
        "Paused before step s2 (B)" in page_text(page)
        and "12 March" in page_text(page).partition("will be given")[2]
    )

    named(page.text_area, "Instruction").set_value("Writers")
    at_rest(press(page, "paused.step"))
    named(page.text_area, "Output").set_value(" ")
    assert "It was not run. The output is empty" in page_text(press(page, "paused.continue"))
    named(page.text_area, "Output").set_value("Kerouac")

    assert at_rest(press(page, "paused.continue")).status == "accepted"
    assert instruction(crew.requests("b")[0]) == "Writers" and "Kerouac" in crew.requests("c")[0].user


@pytest.mark.parametrize(
    ("pause", "field"),
    [(Breakpoints(plan=True), "Instruction of s2"), (Breakpoints(before=("b",)), "Instruction")],
)
@pytest.mark.parametrize("answer", ["Take the key out", "Keep it"])
def test_an_edit_with_a_key_is_neither_stored_nor_run_until_a_choice(app_test, crew, pause, field, answer):
    crew.says(plan=CHAIN)
    run_id = run_team(make_squad(), breakpoints=pause).run_id
    page = app_test("runs", run=run_id)

    named(page.text_area, field).set_value(f"Use {KEY} now")
    assert "It was not run. An edit seems to hold a key" in page_text(press(page, "paused.continue"))
    assert (load(run_id).status, load(run_id).edited) == ("paused", False)

    named(page.button, answer).click().run()
    assert at_rest(press(page, "paused.continue")).status == "accepted"
    sent = instruction(crew.requests("b")[0])
    assert (sent.endswith(" now"), KEY[8:] in sent) == (True, answer == "Keep it")


def test_a_fork_offers_to_take_a_key_out(app_test, story):
    page = app_test("runs", run=story, tab="fork")

    named(page.text_area, "New output").set_value(f"Use {KEY} now").run()
    named(page.button, "Take the key out").click().run()

    output = at_rest(press(page, "fork.run")).step("s1").output
    assert (output.endswith(" now"), KEY[8:] in output) == (True, False)


def test_a_live_run_is_paused_and_stepped(app_test, crew):
    release = threading.Event()
    crew.says(plan=CHAIN, a=Say("12 March", hold=release))
    handle = start(make_squad(), "Who?")
    crew.wait_for("a")
    page = app_test("runs", run=handle.id)

    press(page, "run.pause")
    release.set()

    assert at_rest(page).status == "paused" and "Paused between calls" in page_text(page)
    at_rest(press(page, "paused.step"))
    assert "Paused before" in page_text(page) and "c" not in crew.asked
