import click

from elroi.cli import options
from elroi.cli.console import say, show, show_json


@click.command()
@click.argument("run_id")
@options.json_option
def command(run_id: str, as_json: bool) -> None:
    """Point out faults and waste in a run.

    They are read from the trace; no model is called.
    """
    from elroi.analysis.hints import describe_hints, hints
    from elroi.cli.progress import SIMULATED
    from elroi.service.runs import load

    trace = load(run_id)
    if as_json:
        show_json(describe_hints(trace))
    else:
        lines = [f"- {hint.finding}\n  {hint.advice}" for hint in hints(trace)]
        show("\n".join(lines) or f"Nothing stands out in run {trace.run_id[:8]}.")
    if trace.simulated:
        say(SIMULATED)
