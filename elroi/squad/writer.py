"""Writes a squad as YAML that people can read, and that loads back as the same squad."""

import re
from typing import Any

import yaml

from elroi.squad.schema import Agent, Squad

# Line breaks of YAML 1.1 that survive only as escapes.
_ODD_BREAK = re.compile("[\r\x85\u2028\u2029]")
_NUMBER_LIKE = re.compile(r"[-+.0-9][-+.0-9eE]*")


class _Inline(list[str]):
    """A list of names, written on one line."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        # PyYAML gives up a block for a tab or a space at a line's end, though a block holds both.
        event: Any = self.event
        if event.style == "|" and not self.flow_level and not self.simple_key_context:
            return "|"
        return str(super().choose_scalar_style())


def text_style(text: str) -> str | None:
    """`|` for several lines, `"` for what only escapes can hold, and None where any style will do."""
    if _ODD_BREAK.search(text) or yaml.reader.Reader.NON_PRINTABLE.search(text) or "\ufeff" in text:
        return '"'
    if "\n" in text:
        return '"' if text.lstrip("\n")[:1] in ("", "\t") or not text.strip() else "|"
    return '"' if _NUMBER_LIKE.fullmatch(text) else None


_Dumper.add_representer(
    str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, text_style(text))
)
_Dumper.add_representer(_Inline, lambda d, names: d.represent_sequence("tag:yaml.org,2002:seq", names, True))


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)


def squad_to_yaml(squad: Squad) -> str:
    """The text of `squad.yaml`. Scripted replies have a file of their own."""
    data = squad.model_dump(mode="json", exclude={"id", "script", "agents"}, exclude_defaults=True)
    if squad.quality_gate is None:
        data["quality_gate"] = False
    data = {key: value for key, value in data.items() if value != {}}
    return to_yaml(data | {"agents": [_agent_data(agent) for agent in squad.agents]})


def _agent_data(agent: Agent) -> dict[str, Any]:
    data = agent.model_dump(mode="json", exclude_defaults=True)
    data |= {key: _Inline(data[key]) for key in ("subagents", "tools") if key in data}
    # The persona is the long part, so the wiring stays in view above it.
    if "description" in data:
        data["description"] = data.pop("description")
    return data
