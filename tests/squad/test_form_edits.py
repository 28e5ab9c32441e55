import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elroi.errors import InputError
from elroi.squad import form_edits as edits
from elroi.squad.loader import read_squad_text
from tests.support.squad_files import TEXTS, TYPED

FINDER = "buscador-de-informacoes"


def read(text):
    found = read_squad_text(text, "s")
    assert found.squad, (found.problems, text)
    return found.squad


def changes(text):
    return [line for line in difflib.ndiff(TYPED.splitlines(), text.splitlines()) if line[0] in "+-"]


@pytest.mark.parametrize(
    ("edit", "arguments", "expected"),
    [
        (edits.set_agent_field, ("casa", "model", "strong"), ["+     model: strong"]),
        (edits.set_agent_field, (FINDER, "description", "No"), ['+     description: "No"']),
        (edits.set_agent_field, (FINDER, "tools", []), ["-     tools:", "-     - wikipedia"]),
        (edits.set_field, (("quality_gate", "max_attempts"), 1), ["+   max_attempts: 1"]),
        (edits.set_field, (("limits", "max_calls"), 9), ["+ limits:", "+   max_calls: 9"]),
        (
            edits.add_agent,
            ("Escritor", "casa"),
            ["+     subagents: [escritor]", "+   - name: Escritor", "+ "],
        ),
        (edits.add_check, ("max_words", "50"), ["+   checks:", "+     - max_words: 50"]),
        (edits.set_variable, ("topic", "cats"), ["+ variables:", "+   topic: cats"]),
    ],
)
def test_an_edit_leaves_every_other_line_as_typed(edit, arguments, expected):
    edited = edit(TYPED, *arguments)
    assert changes(edited) == expected
    assert edited.endswith("\n\n# the end\n")


@given(st.sampled_from(["gerente", "casa", FINDER]), TEXTS, TEXTS)
def test_any_persona_is_stored_as_typed_and_no_comment_is_lost(agent_id, first, second):
    text = TYPED
    for persona in (first, second):
        text = edits.set_agent_field(text, agent_id, "description", persona)
        assert read(text) == read(TYPED).with_agent(agent_id, description=persona)
    for comment in ("# the boss", "# the team", "# knows the building", "# the end", "x-owner: ops"):
        assert text.count(comment) == 1


def test_a_rename_updates_every_reference():
    text = f"lead: Gerente\n{TYPED}".replace("    tools:", "    subagents: casa\n    tools:")
    for agent_id, key, value in [
        (FINDER, "name", "Busca, Ltda"),
        ("casa", "id", "lar"),
        ("gerente", "name", "Chefe"),
    ]:
        text = edits.rename_agent(text, agent_id, key, value)
    squad = read(edits.rename_agent(text, "gerente", "id", "boss"))
    assert squad.lead == "boss"
    assert [(agent.id, agent.subagents) for agent in squad.agents] == [
        ("boss", ("lar", "busca-ltda")),
        ("lar", ()),
        ("busca-ltda", ("lar",)),
    ]


def test_a_removed_managers_team_goes_to_its_own_manager():
    squad = read(edits.remove_agent(edits.add_agent(TYPED, "Porteiro", "casa"), "casa"))
    assert squad.agent("gerente").subagents == (FINDER, "porteiro")
    assert len(squad.agents) == 3


def test_a_gate_turned_off_and_on_has_its_settings_back():
    off = edits.set_gate(TYPED, False)
    assert read(off).quality_gate is None
    assert edits.set_gate(off, True) == TYPED


def test_checks_are_added_and_removed():
    text = edits.add_check(edits.add_check(TYPED, "contains", "2014"), "json_schema", '{"type": "object"}')
    [check] = read(edits.remove_check(text, 0)).quality_gate.checks
    assert check.json_schema == {"type": "object"}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"agents": [{"name": "A", "subagents": ["007"]}, {"name": "007"}]}),
        "AGENTS:\n- Name: A\n  SubAgents:\n  - 007\n- Name: 007\n  LLM_Model: fast\n  x-day: 2014-13-45",
        "x-b: &b {model: fast, description: old}\nagents:\n- {<<: *b, name: A, subagents: 007}\n- {<<: *b, name: 007}",
    ],
)
def test_files_in_other_styles_are_edited_too(text):
    before = read(text)
    text = edits.set_agent_field(
        edits.set_agent_field(text, "007", "description", "a\nb"), "007", "model", None
    )
    text = edits.add_agent(edits.rename_agent(text, "007", "name", "Bond"), "Q", "a")
    first, second, _ = read(text).agents
    assert first == before.agents[0].model_copy(update={"subagents": ("bond", "q")})
    assert (second.name, second.description, second.model) == ("Bond", "a\nb", None)


@pytest.mark.parametrize(
    ("edit", "arguments", "words"),
    [
        (edits.rename_agent, (TYPED, "casa", "name", "GERENTE"), "mistaken for"),
        (edits.add_agent, (TYPED, " ", "casa"), "needs a letter"),
        (edits.add_check, (TYPED, "regex", "("), "not valid"),
        (edits.set_agent_field, (TYPED, "gone", "model", "x"), "no agent 'gone'"),
        (edits.set_field, (f"name: twice\n{TYPED}", ("name",), "x"), "Fix them in the editor"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(edit, arguments, words):
    with pytest.raises(InputError, match=words):
        edit(*arguments)


@pytest.mark.parametrize("source", [TYPED, TYPED.replace("\n  ", "\n    ")])
def test_a_long_persona_comes_through_an_edit_unchanged(source):
    indent = source.partition("Opened on")[0].rpartition("\n")[2]
    lines = "".join(f"{indent}{'  ' * (n % 2)}# línea {n}: ✅\n\n" for n in range(200))
    text = source.replace("2014.\n", f"2014.\n{lines}")
    edited = edits.set_agent_field(text, "casa", "model", "strong")
    assert edited.replace(f"{indent[2:]}model: strong\n", "") == text
    assert "línea" not in edits.set_agent_field(text, "casa", "description", "Short.")
