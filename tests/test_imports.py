"""Data flows one way, and so do imports."""

import ast
from functools import cache

from tests.conftest import ROOT

LAYERS = [
    {"squad"},
    {"config", "config_reader", "palette"},
    {"models"},
    {"tools"},
    {"engine"},
    {"store"},
    {"analysis", "sharing", "telemetry"},
    {"service", "team"},
    {"api", "gateway", "adapters"},
    {"cli", "ui", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


@cache
def all_imports():
    return list(imports())


def imports():
    """Each module's top-level part of the package, its path, and what it imports at run time."""
    for path in (ROOT / "elroi").rglob("*.py"):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for_types = [
            n for n in ast.walk(tree) if isinstance(n, ast.If) and ast.unparse(n.test) == "TYPE_CHECKING"
        ]
        ignored = {node for block in for_types for node in ast.walk(block)}
        part = path.relative_to(ROOT / "elroi").parts[0].removesuffix(".py")
        for node in set(ast.walk(tree)) - ignored:
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, path.name, (prefix + alias.name).split(".")) for alias in node.names)


def test_no_layer_imports_one_above_it():
    ours = [
        (part, file, name[1]) for part, file, name in all_imports() if name[0] == "elroi" and len(name) > 1
    ]

    assert len(ours) > 500
    assert [each for each in ours if LEVEL.get(each[2], -1) > LEVEL.get(each[0], -1)] == []


def test_only_the_app_imports_streamlit():
    assert {part for part, _, name in all_imports() if name[0] == "streamlit"} == {"ui"}
