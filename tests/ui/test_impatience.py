"""Double clicks, typing followed at once by a click, Back, and a tab that outlives its sign-in, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from elroi.service import history, runs
from elroi.trace.spec import Breakpoints
from tests.support.browser import click_again, send_prompt, wait_for_idle, wait_for_run
from tests.support.teams import run_team, wait_for

pytestmark = pytest.mark.browser


def control(page, name, role="button"):
    return page.get_by_role(role, name=re.compile(rf"(^|\s){name}$")).filter(visible=True).first


def double_click(page, name):
    """The second half comes once the page has been drawn anew, so it lands on whatever is there by then."""
    wait_for_idle(page)
    control(page, name).click()
    wait_for_idle(page)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    wait_for_idle(page)


def quick_clicks(page, name):
    """Two clicks that the browser counts apart, both on one drawing of the button."""
    wait_for_idle(page)
    control(page, name).evaluate(
        "button => { button.focus(); button.click(); setTimeout(() => button.click(), 20) }"
    )
    wait_for_idle(page)


def click_before_redraw(page, name):
    """A click, and another that is sent once the address has changed but the menus have not."""
    wait_for_idle(page)
    control(page, name).evaluate("""button => {
      const push = history.pushState
      history.pushState = (...given) => {
        ;(history.pushState = push)(...given)
        setTimeout(() => button.click())
      }
      button.click()
    }""")
    wait_for_idle(page)


def late_click(page, name):
    wait_for_idle(page)
    click_again(control(page, name).element_handle())


def test_renames_survive_and_each_double_click_applies_once(desk_library, start_app, chromium):
    file = desk_library.folder / "desk" / "squad.yaml"
    file.write_text(f"{file.read_text('utf-8')}examples: [When did it open]\n", "utf-8")
    app = start_app()
    page = chromium.open(f"{app.url}/squads", size=(1500, 900))
    name = page.get_by_label("Name", exact=True).first

    # A name that is typed and not entered arrives with the click, while menus still show the old one.
    control(page, "Form", "tab").click()
    name.fill("Síndica")
    control(page, "Save").click()
    expect(page.get_by_text("Saved as version 2").first).to_be_visible()
    name.fill("Síndico")
    page.locator(".sq-node", has_text="Conhecedor").click()
    expect(name).to_have_value("Conhecedor de casa")
    name.fill("Síndico")
    control(page, "Save").click()
    expect(page.get_by_text("would be mistaken for").first).to_be_visible()
    expect(page.get_by_text("A change was refused")).to_be_visible()
    name.fill("Zelador")
    control(page, "Squad", "radio").click()
    page.get_by_label("Squad name", exact=True).fill("Portaria")
    control(page, "Save").click()
    late_click(page, "Run")
    expect(page.locator(".el-welcome")).to_contain_text("Portaria")
    assert [agent.name for agent in desk_library.load("desk").agents[:2]] == ["Síndico", "Zelador"]

    late_click(page, "When did it open")
    wait_for_run(page)
    control(page, "Fix", "tab").click()
    page.get_by_label("New output").fill("In 1999.")
    late_click(page, "Run the fork")
    expect(page).to_have_url(re.compile("tab=diff"))
    wait_for_run(page)
    assert history.count_runs() == 2

    squad = desk_library.load("desk")
    paused = run_team(squad, breakpoints=Breakpoints(plan=True, before=("casa",), after=("casa",))).run_id
    page.goto(f"{app.url}/runs?run={paused}")
    for gesture, point in ((double_click, "before"), (quick_clicks, "after")):
        seq = runs.load(paused).seq
        gesture(page, "Continue")
        trace = wait_for(paused, lambda trace, seq=seq: trace.seq > seq and not trace.live)
        assert [hold.point for hold in trace.holds] == [point]
        expect(page.locator(".st-key-el-paused")).to_contain_text(re.compile(point, re.IGNORECASE))

    control(page, "All runs", "link").click()
    control(page, "Do the work.", "link").click()
    control(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("3 runs", exact=True)).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.goto(f"{app.url}/squads")
    for gesture, count in ((double_click, 2), (click_before_redraw, 3), (quick_clicks, 4), (late_click, 5)):
        gesture(page, "Duplicate")
        expect(page).to_have_url(re.compile(f"squad=portaria{'-copy' * (count - 1)}(&|$)"))
        assert len(desk_library.entries()) == count
    for gesture, count in ((double_click, 4), (quick_clicks, 3), (late_click, 2)):
        gesture(page, "Delete")
        assert len(desk_library.entries()) == count
    control(page, "Form", "tab").click()
    double_click(page, "Remove")
    expect(page.locator(".sq-node")).to_have_count(2)
    assert "Traceback" not in app.log


@pytest.mark.slow
def test_a_tab_outlives_a_restart_but_not_a_change_of_password(desk_library, tmp_path, start_app, chromium):
    def sign_in(password):
        page.locator("#password").fill(password)
        page.keyboard.press("Enter")

    (tmp_path / ".env").write_text("ELROI_UI_PASSWORD=first\n")
    app = start_app()
    page = chromium.open(app.url)
    sign_in("first")
    expect(page.locator(".el-welcome")).to_be_visible()

    with page.expect_websocket():
        app.restart()
    page.wait_for_selector('[data-test-connection-state="CONNECTED"]')
    wait_for_idle(page)
    send_prompt(page, "After the restart")
    wait_for_run(page)

    # A page that is still drawing would lose its connection before the prompt could be typed.
    page.get_by_test_id("stChatInputTextArea").fill("After the change")
    wait_for_idle(page)
    (tmp_path / ".env").write_text("ELROI_UI_PASSWORD=second\n")
    page.keyboard.press("Enter")
    sign_in("second")
    wait_for_run(page)
    assert history.count_runs() == 1

    page.goto(f"{app.url}/runs")
    control(page, r"Import( \w+)?").click()
    page.locator("input[type=file]").set_input_files(
        {"name": "note.json", "mimeType": "application/json", "buffer": b"{}"}
    )
    expect(page.locator(".st-key-el-runs-news")).to_contain_text("note.json")
    assert "Traceback" not in app.log
