"""Data flows one way, and so do imports."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

import pytest

from tests import ROOT

LAYERS = [
    {"errors", "limits", "redaction", "text"},
    {"yamlio"},
    {"config"},
    {"documents"},
    {"squad"},
    {"models"},
    {"tools"},
    {"trace"},
    {"engine"},
    {"store"},
    {"analysis"},
    {"render"},
    {"sharing", "telemetry"},
    {"service"},
    {"experiments"},
    {"api", "gateway", "adapters"},
    {"ui"},
    {"cli", "pages", "__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
WAYS_IN = {"cli", "gateway", "adapters", "ui", "pages"}


@cache
def imports():
    """Each run-time import, as the importer's path inside the package and the dotted name that it imports."""
    found = []
    for base, pattern in ((ROOT / "elroi", "**/*.py"), (ROOT, "pages/*.py")):
        for path in base.glob(pattern):
            tree = ast.parse(path.read_text(encoding="utf-8"))
            for_types = [
                n for n in ast.walk(tree) if isinstance(n, ast.If) and ast.unparse(n.test) == "TYPE_CHECKING"
            ]
            ignored = {node for block in for_types for node in ast.walk(block)}
            importer = path.relative_to(base).with_suffix("").parts
            for node in set(ast.walk(tree)) - ignored:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    found += [(importer, tuple((prefix + alias.name).split("."))) for alias in node.names]
    return found


def own_imports():
    return [(importer, name[1:]) for importer, name in imports() if name[0] == "elroi" and len(name) > 1]


def test_no_layer_imports_one_above_it():
    assert len(own_imports()) > 500
    assert [(a, b) for a, b in own_imports() if LEVEL.get(b[0], -1) > LEVEL[a[0]]] == []


@pytest.mark.parametrize("inside", [(), ("ui",)], ids=["packages", "folders of the UI"])
def test_imports_form_no_cycle(inside):
    depth, needs = len(inside), defaultdict(set)
    for a, b in own_imports():
        if a[:depth] == b[:depth] == inside and a[depth] != b[depth]:
            needs[a[depth]].add(b[depth])

    assert len(list(TopologicalSorter(needs).static_order())) > 10


def test_screens_commands_and_routes_read_through_the_service():
    assert [a for a, b in own_imports() if a[0] in WAYS_IN and b[0] == "store"] == []


def test_all_sql_is_in_the_store():
    assert {importer[0] for importer, name in imports() if name[0] == "sqlalchemy"} == {"store"}


def test_only_the_app_imports_streamlit():
    assert {importer[0] for importer, name in imports() if name[0] == "streamlit"} - {"pages"} == {"ui"}
