"""Keeps a squad's scripted replies with their agents when the agents are renamed."""

import json
import re

from elroi.squad.schema import Squad
from elroi.text import fold

# `agent: casa` in an entry, and `"agent": "casa"` in a scripted plan.
_REFERENCE = re.compile(
    r"""(\bagent["']?[ \t]*:[ \t]*)(["']?)([^"'\n,}#]+?)\2(?=[ \t]*(?:$|[,}#]))""", re.MULTILINE
)


def renamed(old: Squad, new: Squad) -> dict[str, str]:
    """The new id for each spelling that lapsed: an agent kept its place, and its id, name or persona."""
    found: dict[str, str] = {}
    for before, after in zip(old.agents, new.agents, strict=False):
        is_alike = before.name == after.name or before.description == after.description
        has_moved = any(a.id == after.id for a in old.agents) or any(a.id == before.id for a in new.agents)
        if before.id == after.id or (is_alike and not has_moved):
            found |= {fold(name): after.id for name in (before.id, before.name) if not new.find_agent(name)}
    return found


def follow_renames(script: str, renames: dict[str, str]) -> str:
    def replace(match: re.Match[str]) -> str:
        new_id = renames.get(fold(match[3]))
        if new_id is None:
            return match[0]
        is_safe = re.fullmatch(r"\w[\w -]*", new_id)
        return match[1] + (
            f"{match[2]}{new_id}{match[2]}" if is_safe else json.dumps(new_id, ensure_ascii=False)
        )

    return _REFERENCE.sub(replace, script) if renames else script
