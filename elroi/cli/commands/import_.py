"""`elroi import`: converts another tool's squad to a native one."""

import shlex
from pathlib import Path

import click

from elroi.cli.console import show
from elroi.units import plural


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("dest", type=click.Path(path_type=Path))
def command(source: Path, dest: Path) -> None:
    """Convert an AIOS squad, Markdown agents or a CrewAI crew to a native squad.

    DEST is a new or empty folder. SOURCE stays as it is.
    """
    from elroi.squad.importers import import_squad
    from elroi.squad.importers.conversion import FORMAT_NAMES

    conversion = import_squad(source, dest)
    agents, lead = plural(len(conversion.data["agents"]), "agent"), conversion.data["lead"]
    show(f"Imported {FORMAT_NAMES[conversion.format]} to {dest}: {agents}, led by {lead}.")
    for title, lines in (("Guessed or left out", conversion.report), ("Warnings", conversion.problems)):
        if lines:
            show(f"\n{title}:")
        for line in lines:
            show(f"  - {line}".replace(": warning: ", ": ", 1))
    values = "".join(f" --var {name}=…" for name in conversion.data.get("variables", ()))
    show(f'\nTry it: elroi run {shlex.quote(str(dest))} "your prompt"{values}')
