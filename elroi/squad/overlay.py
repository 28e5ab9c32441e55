"""Lays an edit over the text as it was typed."""

import difflib


def overlay(source: str, before: str, after: str) -> str:
    """ruamel respaces what it writes. Where it wrote the same before and after the edit, use the source."""
    typed, old, new = (text.split("\n") for text in (source, before, after))
    edits = _differences(old, new)
    untouched = [
        (start, end, lines)
        for start, end, lines in _differences(old, typed)
        if not any((start < e and s < end) or (s, e) == (start, end) for s, e, _ in edits)
    ]
    for start, end, lines in sorted([*untouched, *edits], key=lambda change: change[:2], reverse=True):
        old[start:end] = lines
    return "\n".join(old)


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, list[str]]]:
    if old == new:
        return []
    found = []
    for tag, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "replace" and end - start == last - first:
            found += [(start + n, start + n + 1, [new[first + n]]) for n in range(end - start)]
        elif tag != "equal":
            found.append((start, end, new[first:last]))
    return found
