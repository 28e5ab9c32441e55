"""The mechanisms behind every button and menu, and that no page goes around them."""

import ast
import threading

import pytest
import streamlit as st
from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx
from streamlit.testing.v1 import AppTest

from elroi.ui import actions, pickers
from tests import ROOT
from tests.support.browser import PATIENCE_SECONDS, button

ACTIONS = {"button", "form_submit_button", "download_button", "menu_button", "chat_input", "feedback"}
MENUS = {"selectbox", "radio", "pills", "segmented_control", "multiselect", "select_slider"}
FIELDS = {"text_input", "text_area", "number_input", "checkbox", "toggle", "file_uploader", "data_editor"}
MECHANISMS = {"elroi/ui/actions.py", "elroi/ui/pickers.py", "elroi/ui/shell.py"}


def ways_around(source):
    nodes = list(ast.walk(ast.parse(source)))
    modules = {"st"} | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value)
            if owner == "st" and node.attr in {*ACTIONS, *MENUS, "fragment", "dialog"}:
                yield f"{node.lineno}: use actions or pickers in place of st.{node.attr}"
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            continue
        owner, name = ast.unparse(node.func.value), node.func.attr
        given = {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords}
        # A call on one of Elroi's modules is no call on a column or a container.
        if owner not in modules and name in (ACTIONS | MENUS) - {"feedback"}:
            yield f"{node.lineno}: use actions or pickers in place of {name}"
        if name in FIELDS and not {"key", None} & set(given):
            yield f"{node.lineno}: give the field a key"
        if name in FIELDS and not given.get("on_change", "actions.callback").startswith("actions.callback"):
            yield f"{node.lineno}: pass on_change through actions.callback"


def test_no_page_goes_around_the_mechanisms():
    paths = [*ROOT.glob("elroi/ui/**/*.py"), *ROOT.glob("pages/*.py")]
    found = [
        f"{name}:{fault}"
        for path in paths
        if (name := path.relative_to(ROOT).as_posix()) not in MECHANISMS
        for fault in ways_around(path.read_text(encoding="utf-8"))
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "line",
    [
        "st.button('Go')",
        "left.selectbox('A', [])",
        "partial(st.radio)",
        "st.text_input('A')",
        "st.toggle('A', key='a', on_change=save)",
    ],
)
def test_a_way_around_them_is_found(line):
    assert list(ways_around(line))


def page(draw, **state):
    """An AppTest whose page is `draw(done)`, where `done` is a list for what its actions did."""

    def script(draw):
        import streamlit as st

        from elroi.ui import actions

        with actions.page("Test"):
            draw(st.session_state["done"])

    app = AppTest.from_function(script, args=(draw,), default_timeout=PATIENCE_SECONDS)
    for name, value in {"done": [], **state}.items():
        app.session_state[name] = value
    return app.run()


def pay(done):
    if actions.button("Pay", key="pay", state=st.session_state.get("bill")):
        done.append("paid")


def pay_in_a_callback(done):
    actions.button("Pay", key="pay", on_click=done.append, args=("paid",))


def pay_in_a_form(done):
    with st.form("form"):
        if actions.submit("Pay", key="pay"):
            done.append("paid")


@pytest.mark.parametrize("draw", [pay, pay_in_a_callback, pay_in_a_form])
def test_two_clicks_on_one_drawing_apply_once_and_the_next_drawing_works(draw):
    app = page(draw)
    drawn = button(app, "pay")
    drawn.click().run()
    drawn.click().run()
    assert app.session_state["done"] == ["paid"]
    button(app, "pay").click().run()
    assert app.session_state["done"] == ["paid", "paid"]
    assert not app.exception


def test_a_click_on_a_state_that_has_passed_is_dropped():
    app = page(pay, bill=1)
    app.session_state["bill"] = 2
    button(app, "pay").click().run()
    assert app.session_state["done"] == []
    button(app, "pay").click().run()
    assert app.session_state["done"] == ["paid"]


def test_of_two_buttons_that_are_clicked_on_one_drawing_only_one_applies():
    def draw(done):
        for name in () if done else "ab":
            actions.button(name, key=name, on_click=done.append, args=(name,))

    app = page(draw)
    button(app, "a").click()
    button(app, "b").click().run()
    assert len(app.session_state["done"]) == 1


def test_every_click_on_a_repeating_button_counts():
    app = page(lambda done: actions.button("Next", key="next", repeat=True) and done.append("turned"))
    drawn = button(app, "next")
    drawn.click().run()
    drawn.click().run()
    assert app.session_state["done"] == ["turned", "turned"]


def test_a_click_that_comes_meanwhile_does_not_cut_an_action_short():
    def draw(done):
        done.append("drawn")
        if actions.button("Pay", key="pay"):
            requests = get_script_run_ctx().script_requests
            browser = threading.Thread(target=requests.request_rerun, args=(RerunData(),))
            browser.start()
            browser.join()
            st.session_state["receipt"] = 1
            done.append("paid")

    app = page(draw)
    button(app, "pay").click().run()
    assert app.session_state["done"] == ["drawn", "drawn", "paid", "drawn"]


@pytest.mark.parametrize("draw", [pay, pay_in_a_callback])
@pytest.mark.parametrize("variable", ["ELROI_UI_PASSWORD", "ELROI_UI_VIEW_ONLY"])
def test_a_button_that_was_drawn_before_access_ended_does_nothing(draw, variable, monkeypatch):
    app = page(draw)
    monkeypatch.setenv(variable, "yes")
    button(app, "pay").click().run()
    assert (app.session_state["done"], list(app.button), list(app.exception)) == ([], [], [])


def menu(done):
    picked = pickers.select("Who", st.session_state["names"], key="who", on_change=done.append)
    st.text(picked)


def test_a_menu_keeps_its_choice_when_the_browser_sends_a_label_that_has_changed():
    app = page(menu, names={"a": "Ana", "b": "Bia"})
    app.selectbox[0].select("b").run()
    sent = app._tree.get_widget_states()
    app.session_state["names"] = {"a": "Ana", "b": "Beatriz"}
    app.run()
    app._run(sent)
    assert (app.text[0].value, app.session_state["done"], list(app.exception)) == ("b", ["b"], [])
    app.session_state["names"] = {"a": "Ana"}
    assert app.run().text[0].value == "a"


def test_options_with_one_label_can_be_told_apart():
    app = page(menu, names={"a": "Ana", "b": "Ana"})
    assert app.selectbox[0].select_index(0).run().text[0].value == "a"
    assert app.selectbox[0].select("b").run().text[0].value == "b"
