"""`elroi diagnose`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from elroi.cli import options, searches
from elroi.cli.console import show
from elroi.text import excerpt

if TYPE_CHECKING:
    from elroi.experiments.searches.causes import Cause
    from elroi.experiments.searches.diagnose import DiagnosisResult


@click.command()
@click.argument("name", metavar="ID", required=False)
@click.option(
    "--with",
    "model",
    type=options.TEXT,
    metavar="MODEL",
    help="The model that reads failures. By default strong.",
)
@click.option("--expected", type=options.TEXT, help="What the run should have said. - reads standard input.")
@click.option("--max-tokens", type=int, metavar="N", help="The longest reply of that model.")
@searches.search_options
def command(
    name: str | None,
    model: str | None,
    expected: str | None,
    max_tokens: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find which agent made a run fail, and confirm it with a fork.

    ID is a run, a test or an experiment. A run is held to its case, to a thumbs-down's comment, or to --expected.
    No tool that could change something is run. Exits 1 if the search ends early.
    """
    from elroi.experiments.searches.diagnose import Diagnosis, plan_diagnosis

    if bool(name) == bool(flags["resume"]):
        raise click.UsageError(
            "Give the ID of a run, a test or an experiment, or else --resume with a search's."
        )
    if flags["resume"] and (model, expected, max_tokens) != (None, None, None):
        raise click.UsageError("A search goes on as it began. Leave out --with, --expected and --max-tokens.")
    expected = expected and options.text_or_stdin(expected)
    plan = partial(plan_diagnosis, name or "", model=model, expected=expected, max_tokens=max_tokens)
    result = searches.carry_out(Diagnosis, plan, as_json=as_json, **flags)
    searches.conclude(Diagnosis, result, as_json, partial(_print, result))


def _print(result: DiagnosisResult) -> None:
    from elroi.trace.simulation import simulation_words

    for cause in (*result.causes, *result.unexplained):
        show(f"{cause.run_id[:8]}  {cause.case}")
        for line in _lines(cause):
            show(f"  {line}")
        show()
    if result.summary:
        origin = f"  ({simulation_words(result)}: the suspects come from simulated.yaml)"
        show(result.summary + origin * result.simulated)


def _lines(cause: Cause) -> list[str]:
    lines = [f"{cause.status.capitalize()}: {cause.where}" if cause.step else "Unexplained"]
    lines += [excerpt(cause.reason, 400)] * bool(cause.reason)
    if cause.output:
        lines += [f"Said:        {excerpt(cause.said, 200)}", f"Should say:  {excerpt(cause.output, 200)}"]
    return [
        *lines,
        cause.evidence,
        *([f"elroi diff {cause.run_id[:8]} {cause.fork[:8]}"] if cause.fork else []),
    ]
