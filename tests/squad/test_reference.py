import json
import re

import pytest
from jsonschema import Draft202012Validator

from elroi.squad import reference
from elroi.squad.loader import read_squad_text
from elroi.yamlio.reader import parse_yaml, read_yaml
from tests import ROOT

DOC = (ROOT / reference.DOC_FILE).read_text("utf-8")


@pytest.fixture
def schema():
    committed = json.loads((ROOT / reference.SCHEMA_FILE).read_text("utf-8"))
    Draft202012Validator.check_schema(committed)
    return Draft202012Validator(committed)


def test_the_schema_and_the_table_of_keys_are_current(schema):
    assert schema.schema == reference.json_schema(), "run `python -m elroi.squad.reference`"
    assert reference.with_current_table(DOC) == DOC, "run `python -m elroi.squad.reference`"
    assert "| `quality_gate.min_axioma_score` | `70` |" in DOC


def test_the_examples_and_templates_fit_the_schema(schema):
    files = [*ROOT.glob("squads/**/squad.yaml"), *ROOT.glob("elroi/squad/templates/*/squad.yaml")]
    assert len(files) > 5
    for file in files:
        schema.validate(read_yaml(file).data)


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("{quality_gate: false, x-mine: 1, agents: [{id: a, llm_model: fast}]}", True),
        ("name: A", False),
        ("agents: [{description: No name}]", False),
        ("{quality_gate: {max_attempts: 4}, agents: [{name: A}]}", False),
    ],
)
def test_the_schema_and_the_loader_agree(schema, text, fits):
    assert schema.is_valid(parse_yaml(text, "s").data) == bool(read_squad_text(text, "s").squad) == fits


def test_the_squads_in_the_docs_have_no_problems(tmp_path):
    simulator = (ROOT / "docs/simulator.md").read_text("utf-8")
    *squads, script = re.findall(r"```yaml\n(.*?)```", DOC + simulator, re.DOTALL)
    assert [read_squad_text(text, "s").problems for text in squads] == [(), ()]
    (tmp_path / "simulated.yaml").write_text(script, "utf-8")
    assert len(read_squad_text(squads[0], "s", folder=tmp_path).squad.script) == 3
