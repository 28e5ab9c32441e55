from typing import TYPE_CHECKING

import click

from elroi.cli import options
from elroi.cli.console import say, show, show_json, show_table
from elroi.errors import InputError

if TYPE_CHECKING:
    from elroi.analysis.diff import RunDiff
    from elroi.analysis.word_diff import TextDiff

_MARGIN = 100
_MARKS = {"same": ("", "", None), "removed": ("[-", "-]", "red"), "added": ("{+", "+}", "green")}


@click.command()
@click.argument("first", metavar="RUN_A")
@click.argument("second", metavar="[RUN_B]", required=False)
@click.option("--contexts", is_flag=True, help="Also print how each call's context differs.")
@options.json_option
def command(first: str, second: str | None, contexts: bool, as_json: bool) -> None:
    """Show how two runs differ, word by word.

    Words of RUN_A alone are marked [-so-], and words of RUN_B alone {+so+}. Given one run, which is a fork,
    it compares the parent with it.
    """
    from elroi.analysis.diff import describe_diff, diff_runs
    from elroi.cli.progress import SIMULATED
    from elroi.service.runs import load

    a = load(first)
    if second is not None:
        b = load(second)
    elif a.spec.fork:
        a, b = load(a.spec.fork.run_id), a
    else:
        raise InputError(f"Run {a.run_id[:8]} is not a fork. Name a second run to compare it with.")
    diff = diff_runs(a, b)
    if as_json:
        show_json(describe_diff(diff))
    else:
        _figures(diff)
        _texts(diff, contexts)
    if a.simulated or b.simulated:
        say(
            SIMULATED
            if a.simulated and b.simulated
            else "SIMULATED: one of these runs comes from Elroi's simulator."
        )


def _figures(diff: "RunDiff") -> None:
    from elroi.analysis.diff import figures, figures_in_words

    rows = []
    for name, trace in (("A", diff.a), ("B", diff.b)):
        reused = figures(trace).reused_calls
        notes = ("simulated" * trace.simulated, "edited" * trace.edited, f"{reused} reused" if reused else "")
        cells = figures_in_words(trace).values()
        rows.append([f"{name} {trace.run_id[:8]}", trace.status, *cells, ", ".join(filter(None, notes))])
    show_table(["Run", "Status", *figures_in_words(diff.a), ""], rows)


def _texts(diff: "RunDiff", contexts: bool) -> None:
    from elroi.analysis.diff import explain_divergence

    show(f"\n{'First difference: ' if diff.divergence else ''}{explain_divergence(diff)}\n")
    for change in diff.setup:
        show(f"  {change.label}")
        _words(change)
    for stage in diff.stages:
        attempt = f", attempt {stage.attempt}" if diff.stages[-1].attempt > 1 else ""
        state = (
            ", ".join(stage.differences) + " changed" * bool(stage.a and stage.b)
            if stage.differences
            else "same"
        )
        reused = ", reused" if stage.b and stage.b.reused else ""
        show(f"{'>' if stage is diff.divergence else ' '} {stage.title}{attempt}: {state}{reused}")
        if stage.a and stage.b and "model" in stage.differences:
            show(f"      {stage.a.model} -> {stage.b.model}")
        if stage.output.changed:
            _words(stage.output)
        for segment in stage.context if contexts else ():
            if segment.changed:
                show(f"    In its context, {segment.label}:")
                _words(segment)


def _words(diff: "TextDiff") -> None:
    from elroi.analysis.word_diff import shortened
    from elroi.text import printable

    pieces = []
    for kind, text in shortened(diff.pieces, _MARGIN):
        start, end, colour = _MARKS[kind]
        words = printable(text).rstrip("\n") or "\n"
        marked = click.style(start + words + end, fg=colour) if colour else words
        pieces.append(marked + printable(text)[len(words) :])
    click.echo("      " + "".join(pieces).rstrip("\n").replace("\n", "\n      "))
