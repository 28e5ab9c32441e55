"""Shortens a text between words."""

import re

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no space between words, as the ranges of a character class."""


def opening(text: str, length: int) -> str:
    """At most `length` characters from the start of a longer text."""
    return re.sub(r"\s\S{0,20}\Z", "", text[: length + 1])[:length]


def ending(text: str, length: int) -> str:
    """At most `length` characters from the end of a longer text."""
    return re.sub(r"\A\S{0,20}\s", "", text[-length - 1 :])[-length:]
