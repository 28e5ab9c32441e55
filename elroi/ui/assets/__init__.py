"""The app's style sheets, scripts and pictures."""

from functools import cache
from pathlib import Path


@cache
def read(name: str, beside: str = __file__) -> str:
    """A file of this folder, or one beside another module's `__file__`."""
    return Path(beside).with_name(name).read_text(encoding="utf-8")


def sheet(name: str, beside: str) -> str:
    return f"<style>{read(name, beside)}</style>"
