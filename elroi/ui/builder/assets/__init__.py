"""The builder's style sheets and scripts, and the editor's bundle, which scripts/editor builds."""

from functools import cache
from importlib.resources import files


@cache
def read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
