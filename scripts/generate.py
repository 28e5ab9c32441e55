"""Writes the files that are drawn from the code. A test holds that the committed ones are current."""

import json
from collections import Counter
from copy import copy
from pathlib import Path

import click

from elroi.cli.main import elroi
from elroi.trace.envelope import Envelope

ROOT = Path(__file__).parent.parent

_SHARED_BY = 4
_Help = tuple[str, str]
"""An option as it is typed, and what it means."""


def envelope_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Envelope.model_json_schema()}
    schema["required"] = ["schema_version", *schema["required"]]
    return json.dumps(schema, indent=2) + "\n"


def command_reference() -> str:
    """Return every command's help. An option that many commands share is described once, at the top."""
    top = click.Context(elroi, info_name="elroi", terminal_width=110, help_option_names=[])
    commands = {name: found for name in elroi.list_commands(top) if (found := elroi.get_command(top, name))}
    uses = Counter(record for command in commands.values() for record in _options(command, top).values())
    shared = sorted(record for record, count in uses.items() if count >= _SHARED_BY)
    return "\n".join(
        (
            "# Command line\n",
            "Generated from what `elroi --help` and `elroi COMMAND --help` print.\n",
            f"```\n{elroi.get_help(top)}\n```\n",
            "## Shared options\n\n| option | meaning |\n|---|---|",
            "".join(f"| `{flag}` | {meaning} |\n" for flag, meaning in shared),
            *(_section(name, command, top, shared) for name, command in commands.items()),
        )
    )


def _options(command: click.Command, top: click.Context) -> dict[click.Parameter, _Help]:
    options = (each for each in command.params if isinstance(each, click.Option))
    return {option: record for option in options if (record := option.get_help_record(top))}


def _section(name: str, command: click.Command, top: click.Context, shared: list[_Help]) -> str:
    left_out = [option for option, record in _options(command, top).items() if record in shared]
    own = copy(command)
    own.params = [each for each in command.params if each not in left_out]
    flags = ", ".join(f"`{option.opts[0]}`" for option in left_out)
    also = f"\nAlso: {flags}.\n" if flags else ""
    return f"## elroi {name}\n\n```\n{own.get_help(click.Context(own, top, name))}\n```\n{also}"


FILES = {"schemas/envelope.schema.json": envelope_schema, "docs/cli.md": command_reference}

if __name__ == "__main__":
    for name, content in FILES.items():
        (ROOT / name).write_text(content(), encoding="utf-8")
