"""The `elroi` command: finds the subcommands, and turns errors into one message and an exit code."""

import errno
import gc
import importlib
import io
import os
import pkgutil
import sys
from contextlib import suppress
from typing import Any

import click

from elroi.cli import commands
from elroi.cli.console import say
from elroi.config import open_files
from elroi.errors import ElroiError, RunError
from elroi.text import excerpt

# Imports make many objects and no garbage. At the usual 700, collecting takes a tenth of a command's time.
COLLECTOR_THRESHOLD = 20_000

_NO_SPACE = "Free some space, or write to another disk."
_CURES = {
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.EFBIG: _NO_SPACE,
    errno.ENAMETOOLONG: "Choose a shorter name.",
    errno.EMFILE: "Raise the limit of open files (`ulimit -n`), or run less at once.",
}


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ElroiError as error:
            say(f"Error: {error}")
            ctx.exit(1 if isinstance(error, RunError) else 2)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run a command. What the system refuses it, even the printing of its help, is one message too."""
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            with suppress(OSError):
                say(f"Error: {_explain(error)}")
            _drop_unwritten_output()
            sys.exit(2)


def _explain(error: OSError) -> str:
    reason = error.strerror or str(error)
    cure = _CURES.get(error.errno or 0, "Check the path and its permissions.")
    if error.filename:
        return f"Cannot use {excerpt(str(error.filename), 120)}: {reason}. {cure}"
    return f"{'Cannot write the output' if cure == _NO_SPACE else 'Cannot go on'}: {reason}. {cure}"


def _drop_unwritten_output() -> None:
    """Discard output that cannot be written, or Python would try again as it exits and report that too."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="elroi")
def elroi() -> None:
    """Build, debug and compare squads of LLM agents.

    Exit codes: 0 done, 1 the run failed, 2 bad input or settings.
    """


for _module in pkgutil.iter_modules(commands.__path__):
    for _name, _value in vars(importlib.import_module(f"{commands.__name__}.{_module.name}")).items():
        if isinstance(_value, click.Command):
            _value.name = _module.name.rstrip("_") if _name == "command" else _value.name
            elroi.add_command(_value)


def main() -> None:
    # Prompts and answers are in any language, whatever the locale says.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    open_files.raise_limit()
    gc.set_threshold(COLLECTOR_THRESHOLD)
    try:
        # On Windows, click would expand `*`, `~` and `$NAME` in every argument, prompts among them.
        elroi(prog_name="elroi", windows_expand_args=False)
    finally:
        # Python would search them all again as it exits.
        gc.freeze()
