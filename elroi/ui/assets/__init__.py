"""The app's style sheets, scripts and pictures."""

from functools import cache
from pathlib import Path


@cache
def read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
