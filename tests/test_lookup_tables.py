"""mypy does not notice a table that lacks one of its keys, and a lookup of that key would crash."""

import ast
import importlib
import re
from typing import Literal, get_args, get_origin

from tests import ROOT


def tables():
    """Each of the package's constants that is annotated as `dict[SomeLiteral, …]`, with that type's values."""
    for path in ROOT.glob("elroi/**/*.py"):
        source = path.read_text(encoding="utf-8")
        for node in ast.parse(source).body if re.search(r"^\w+: dict\[[A-Z]", source, re.MULTILINE) else ():
            if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation).startswith("dict["):
                name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
                names = vars(importlib.import_module(name.removesuffix(".__init__")))
                key = names.get(ast.unparse(node.annotation.slice.elts[0]))
                if get_origin(key) is Literal:
                    yield f"{name}.{node.target.id}", names[node.target.id], get_args(key)


def test_a_table_of_kinds_has_every_kind():
    missing = {name: set(kinds) - set(table) for name, table, kinds in tables()}

    assert "elroi.ui.debugger.hints._LOOKS" in missing
    assert {name: kinds for name, kinds in missing.items() if kinds} == {}
