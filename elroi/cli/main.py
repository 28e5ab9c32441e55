"""The `elroi` command: finds the subcommands, and turns errors into one message and an exit code."""

import importlib
import io
import pkgutil
import sys

import click

from elroi.cli import commands
from elroi.cli.console import say
from elroi.errors import ElroiError, RunError


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(commands.__path__)
        return sorted(module.name.rstrip("_").replace("_", "-") for module in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_").replace("_", "-") == cmd_name:
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                command.name = cmd_name
                return command
        return None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ElroiError as error:
            say(f"Error: {error}")
            ctx.exit(1 if isinstance(error, RunError) else 2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="elroi")
def elroi() -> None:
    """Build, debug and compare squads of LLM agents.

    Exit codes: 0 done, 1 the run failed, 2 bad input or settings.
    """


def main() -> None:
    # Prompts and answers are in any language, whatever the locale says.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    elroi(prog_name="elroi")
