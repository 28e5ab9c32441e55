import pytest

from elroi.errors import InputError
from elroi.squad.loader import load_squad
from elroi.squad.variables import fill_variables, unfilled
from tests.support.squad_files import write_squad

TEXT = """
variables: {topic: , tone: calm}
quality_gate: {criteria: "About {topic}", checks: [contains: "{topic}"]}
agents:
  - {id: a, name: "{topic} expert", description: '{topic}, {tone}, {other}, {{ 2+2 }} and {"a": 1} {'}
"""


@pytest.fixture
def path(tmp_path):
    return write_squad(tmp_path / "s", TEXT)


def test_only_declared_names_are_replaced(path):
    squad = load_squad(path, {"topic": r"C:\1"})
    assert squad.agents[0].description == r'C:\1, calm, {other}, {{ 2+2 }} and {"a": 1} {'
    assert (squad.agents[0].name, squad.quality_gate.checks[0].contains) == (r"C:\1 expert", r"C:\1")
    assert unfilled(squad) == []


def test_a_name_with_no_value_stays_and_is_listed(path):
    squad = fill_variables(load_squad(path), {})
    assert squad.agents[0].description.startswith("{topic}, calm,")
    assert unfilled(squad) == ["topic"]


def test_a_value_is_never_filled_in_turn(path):
    values = {"topic": "{tone} {topic}"}
    once = fill_variables(load_squad(path), values)
    assert once.quality_gate.criteria == "About {tone} {topic}"
    assert fill_variables(once, values) == once


def test_a_mistyped_name_or_a_huge_value_is_refused(path):
    with pytest.raises(InputError, match="Did you mean 'topic'"):
        load_squad(path, {"topik": "x"})
    with pytest.raises(InputError, match="5 MB"):
        load_squad(path, {"topic": "x" * 2**21})
