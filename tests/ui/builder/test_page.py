import hashlib
import html
import json
from pathlib import Path

import pytest

from elroi.service import runs
from elroi.squad.library import versions
from elroi.ui.components import asset
from tests import ROOT
from tests.support.browser import page_text
from tests.support.squad_files import DESIGN, TYPED, write_squad


@pytest.fixture
def app(desk_library, app_test):
    return app_test("squads")


def widget(widgets, label):
    return next(each for each in widgets if each.label == label)


def press(app, label):
    widget(app.button, label).click().run()
    assert not app.exception


def editor_data(app):
    return next(data for each in app.get("bidi_component") if "base" in (data := json.loads(each.proto.json)))


def test_the_form_edits_a_draft_that_a_new_visit_finds(app, app_test, desk_library):
    app.text_area[0].set_value("I manage.\nKindly.").run()
    widget(app.multiselect, "Subagents").unselect("casa").run()
    widget(app.selectbox, "Model").set_value("fast").run()
    app.segmented_control(key="builder.section").set_value("Quality gate").run()
    widget(app.number_input, "Minimum score").set_value(90).run()
    assert (desk_library.folder / "desk" / "squad.yaml").read_text("utf-8") == TYPED

    again = app_test("squads")
    assert "Has errors" in page_text(again)
    widget(again.multiselect, "Subagents").select("casa").run()
    press(again, "Save")
    squad = desk_library.load("desk")
    assert (squad.agents[0].description, squad.agents[0].model) == ("I manage.\nKindly.", "fast")
    assert (squad.quality_gate.min_axioma_score, len(squad.agents[0].subagents)) == (90, 2)


def test_agents_are_added_and_removed_and_a_taken_name_is_refused(app, desk_library):
    widget(app.text_input, "New agent's name").set_value("Escritor")
    press(app, "Add")
    widget(app.text_input, "Name").set_value("gerente").run()
    assert "would be mistaken for" in page_text(app)
    assert widget(app.text_input, "Name").value == "gerente"
    press(app, "Save")
    assert "would be mistaken for" in page_text(app)
    assert "Saved" not in page_text(app).partition("Version When")[0]
    widget(app.text_input, "Name").set_value("Escritor").run()
    assert "would be mistaken for" not in page_text(app)
    app.selectbox(key=widget(app.selectbox, "Agent").key).set_value("Conhecedor de casa").run()
    press(app, "Remove")
    press(app, "Save")
    assert desk_library.load("desk").agents[0].subagents == ("buscador-de-informacoes", "escritor")


def test_the_preview_is_what_a_trial_of_the_draft_sends_and_history_shows_its_score(
    server, app, desk_library
):
    server.use("openai")
    app.text_area[0].set_value("Unsaved <b>persona</b> {x}").run()
    widget(app.text_input, "Example prompt").set_value("Olá?").run()
    previewed = html.unescape("".join(each.proto.body for each in app.get("html")))
    assert server.requests == []

    widget(app.text_input, "Prompt").set_value("Olá?")
    press(app, "Try the draft")
    [bench] = app.session_state["builder.benches"].values()
    server.wait_until(lambda: not runs.load(bench.trial).live)
    plan = server.requests[0]
    assert "Unsaved <b>persona</b> {x}" in plan.system
    assert f">{plan.system}</div>" in previewed
    assert f">{plan.user}</div>" in previewed
    press(app, "Save")
    assert "Saved Current Mean 90, 1 of 1 accepted 1" in page_text(app)


def test_a_discarded_draft_can_be_restored(app, desk_library):
    app.text_area[0].set_value("Second thoughts").run()
    press(app, "Discard")
    assert editor_data(app)["text"] == TYPED
    press(app, "Restore version 1")
    assert "Second thoughts" in editor_data(app)["text"]
    assert [version.is_draft for version in versions.versions(desk_library, "desk")] == [True]


def test_duplicate_delete_and_undo(app, desk_library):
    press(app, "Duplicate")
    copy = desk_library.entries()[0]
    assert (copy.name, app.query_params["squad"]) == ("Análise 翻訳 ✅ copy", copy.id)
    press(app, "Delete")
    assert [entry.id for entry in desk_library.entries()] == ["desk"]
    press(app, "Undo")
    assert desk_library.load(copy.id) == copy.squad


def test_with_no_provider_an_empty_folder_is_offered_templates(app_test):
    Path("squads").mkdir()
    app = app_test("squads")
    assert "No squads yet" in page_text(app)
    press(app, "New squad")
    app.radio[0].set_value("Writing desk").run()
    widget(app.text_input, "Name of the new squad").set_value("Redação")
    press(app, "Create")
    assert editor_data(app)["text"].startswith("name: Redação\n")
    assert Path("squads/redacao/cases.yaml").is_file()


def test_a_described_squad_is_reviewed_before_it_is_created(server, app, desk_library):
    server.use("openai")
    server.script(DESIGN)
    press(app, "New squad")
    widget(app.text_area, "Describe your squad").set_value(
        "Revisar contratos sk-proj-Zx81Qm4Tr7Lp0Vb3Nc6Hs9Dk2Wf5Yg8J"
    )
    press(app, "Draft it")
    assert ("seems to hold a key" in page_text(app), server.requests) == (True, [])
    press(app, "Send without the key")
    assert ("Revisar contratos" in server.requests[0].text, "Tr7Lp0Vb3" in server.requests[0].text) == (
        True,
        False,
    )
    assert "Sócia" in page_text(app)
    assert len(desk_library.entries()) == 1
    press(app, "Create")
    assert desk_library.load("juridico").examples == ("Posso sair antes?",)


def test_a_foreign_squad_shows_its_report_and_converts_with_values(desk_library, app_test):
    crew = desk_library.folder / "crew"
    write_squad(crew, "w:\n  role: Writer\n  goal: Write on {topic}\n  backstory: I write.\n", "agents.yaml")
    write_squad(crew, "t:\n  description: Write\n  expected_output: Text\n  agent: w\n", "tasks.yaml")
    app = app_test("squads", squad="crew")
    assert "Placeholders: {topic}. Give them values in the Playground." in page_text(app)
    widget(app.text_input, "Value for {topic}").set_value("cats")
    press(app, "Convert to an Elroi squad")
    assert desk_library.load("crew-2").variables == {"topic": "cats"}
    assert sorted(path.name for path in crew.iterdir()) == ["agents.yaml", "tasks.yaml"]


def test_a_view_only_audience_can_read_and_try_but_not_change(desk_library, app_test, monkeypatch):
    monkeypatch.setenv("ELROI_UI_VIEW_ONLY", "1")
    app = app_test("squads")
    assert [button.label for button in app.button] == ["Run", "Try it"]
    assert editor_data(app)["readOnly"]


def test_a_broken_squad_or_config_leaves_the_editor_open(desk_library, app_test, home):
    write_squad(desk_library.folder / "broken", "name: x\nagents:\n\t- name: A\n")
    write_squad(home, "providers: [", "config.yaml")
    assert [problem["line"] for problem in editor_data(app_test("squads", squad="broken"))["problems"]] == [3]
    app = app_test("squads", squad="desk")
    assert editor_data(app)["text"] == TYPED
    assert "config.yaml" in page_text(app)


def test_the_bundle_is_built_from_the_current_source_and_has_its_licences():
    folder = ROOT / "scripts" / "editor"
    source = "".join(
        path.read_text("utf-8") for path in [folder / "package.json", *sorted(folder.glob("src/*"))]
    )
    assert (
        hashlib.sha256(source.encode()).hexdigest()
        in asset("builder/assets/editor.min.js").partition("\n")[0]
    )
    for name, version in json.loads((folder / "package.json").read_text())["dependencies"].items():
        assert f"{name} {version}\n\nMIT License" in asset("builder/assets/editor.LICENSE.txt")


def test_undo_after_delete_brings_the_draft_back(app):
    app.text_area[0].set_value("Not saved yet").run()
    press(app, "Delete")
    press(app, "Undo")
    assert "Not saved yet" in editor_data(app)["text"]


def test_a_rename_among_other_edits_reaches_the_scripted_replies(app, app_test, desk_library):
    script = write_squad(desk_library.folder / "desk", "- {agent: gerente, reply: Hi}\n", "simulated.yaml")
    app.text_area[0].set_value("Another persona").run()
    widget(app.text_input, "Id").set_value("chefe").run()
    again = app_test("squads")
    widget(again.text_input, "Name").set_value("Diretora").run()
    widget(again.text_input, "Id").set_value("dir").run()
    press(app_test("squads"), "Save")
    assert script.read_text() == "- {agent: dir, reply: Hi}\n"
