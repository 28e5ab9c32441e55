"""`elroi try`: makes one call of a stored run again."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from elroi.cli import options
from elroi.cli.console import say, show, show_json
from elroi.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from elroi.service.personas import SquadChange
    from elroi.service.try_call import TryResult
    from elroi.trace.trace import Call, Trace


@click.command()
@click.argument("run_id")
@click.argument("call", type=options.TEXT)
@click.option("--persona", type=options.TEXT, help="Another persona.")
@click.option("--instruction", type=options.TEXT, help="Another instruction.")
@click.option(
    "--set",
    "texts",
    type=(options.TEXT, options.TEXT),
    multiple=True,
    metavar="SEGMENT TEXT",
    help="Another text for a segment, named by its number or the start of its label. An empty text drops it.",
)
@click.option(
    "--model", "models", type=options.TEXT, multiple=True, metavar="MODEL", help="May be given several times."
)
@click.option("--times", type=click.IntRange(min=1), default=1, help="How often each model is asked.")
@click.option("--save", is_flag=True, help="Save --persona to the squad's file, unless a trial fails.")
@click.option(
    "--overwrite", is_flag=True, help="With --save, replace a persona that has changed since the run."
)
@options.squads_option
@options.json_option
def command(
    run_id: str,
    call: str,
    persona: str | None,
    instruction: str | None,
    texts: tuple[tuple[str, str], ...],
    models: tuple[str, ...],
    times: int,
    save: bool,
    overwrite: bool,
    squads: Path | None,
    as_json: bool,
) -> None:
    """Make one call of a run again, alone, with another context or model.

    CALL is a step (s2), a call (c3), or plan, answer or judge. The run does not change, and no tool that
    could change something is run. One TEXT may be -, for standard input.
    """
    from elroi.cli.progress import simulated_label
    from elroi.service.background import result_of
    from elroi.service.personas import keep_persona, persona_change
    from elroi.service.runs import load
    from elroi.service.try_call import edited_context, try_call
    from elroi.squad.library.lookup import open_library

    changes = [*texts, *([] if instruction is None else [("Instruction", instruction)])]
    options.require_one_from_stdin(persona, *(text for _, text in changes))
    if save and persona is None:
        raise InputError("--save keeps a new persona. Give one with --persona.")
    trace = load(run_id)
    chosen = _find_call(trace, call)
    persona = None if persona is None else options.text_or_stdin(persona)
    edits = {_find_segment(chosen, name): options.text_or_stdin(text) for name, text in changes}
    agent, replacing = chosen.execution.agent.id, None
    if save and persona is not None:
        replacing = _agreed(persona_change(open_library(squads), trace, agent, persona), overwrite)
    started = try_call(chosen, edited_context(chosen, edits, persona), models=models, times=times)
    try:
        result_of(started.future)
    except KeyboardInterrupt:
        started.stop()
        started.future.result()
        raise
    results = [_describe(result) for result in started.results]
    flags = {name: any(result[name] for result in results) for name in ("simulated", "scripted")}
    if as_json:
        about = {"request_id": trace.run_id, "call": chosen.key, "agent": agent}
        show_json(about | flags | {"recorded_output": chosen.output, "trials": results})
    else:
        show("\n\n".join(map(_report, started.results)))
    if flags["simulated"]:
        say(simulated_label(*(result.trace for result in started.results)))
    if any(result.error for result in started.results):
        raise click.exceptions.Exit(1)
    if save and persona is not None:
        version = keep_persona(open_library(squads), trace, agent, persona, replacing=replacing)
        say(f"The persona is saved, as version {version.number} of {trace.squad.id}.")


def _agreed(change: "SquadChange", overwrite: bool) -> str:
    """Show a change and ask about its conflict, before anything is spent. Return the persona that may go."""
    from elroi.squad.library.versions import diff

    say(diff(change.before.strip(), change.after.strip(), "the squad's persona", "the persona to save"))
    if change.conflict and not overwrite:
        say(change.conflict)
        if not (sys.stdin.isatty() and click.confirm("Replace it?", err=True)):
            raise InputError(
                "Nothing was tried or saved. Add --overwrite to replace it, or leave out --save."
            )
    return change.before


def _find_call(trace: "Trace", name: str) -> "Call":
    from elroi.analysis.labels import last_call

    if name == "answer" and (answer := trace.root.answer) and answer.call:
        found = trace.calls.get(answer.call)
    elif name in ("plan", "answer", "judge") and not any(step.id == name for step in trace.steps):
        found = next(
            (c for c in reversed(trace.calls.values()) if c.kind == name and c.execution.is_root), None
        )
    elif name in trace.calls and not any(step.id == name for step in trace.steps):
        found = trace.calls[name]
    else:
        by_agent = (step for step in reversed(trace.steps) if step.agent.id == name)
        step = (None if any(step.id == name for step in trace.steps) else next(by_agent, None)) or trace.step(
            name
        )
        found = last_call((attempt := step.last) and attempt.author, "step", "answer")
    if found is None:
        raise NotFoundError(f"Run {trace.run_id[:8]} made no call for {name}. `elroi show` lists its calls.")
    return found


def _find_segment(call: "Call", name: str) -> int:
    from elroi.text import fold

    for index, segment in enumerate(call.segments):
        if name == str(index + 1) or (fold(name) and f"{fold(segment.label)} ".startswith(f"{fold(name)} ")):
            return index
    known = "; ".join(f"{number} {segment.label}" for number, segment in enumerate(call.segments, 1))
    raise NotFoundError(f"Call {call.key} has no segment {name}. Its segments are: {known}.")


def _describe(result: "TryResult") -> dict[str, Any]:
    from elroi.models.interface import is_simulated

    counted = result.totals.tokens > 0
    return {
        "model": result.model,
        "trial": result.number,
        "side_run": result.trace.run_id,
        "simulated": is_simulated(result.model),
        "scripted": result.trace.scripted,
        "status": result.status,
        "output": result.output,
        "error": result.error or None,
        "cut_off": result.cut_off,
        "tokens": result.totals.tokens if counted else None,
        "estimated": result.totals.estimated,
        "cost_usd": result.totals.cost if counted else None,
        "latency_ms": result.latency_ms,
        "tools_run": [each.model_dump(exclude={"id"}) for each in result.tools_run],
        "tools_withheld": [each.model_dump(exclude={"id"}) for each in result.tools_withheld],
        "notes": result.notes,
    }


def _report(result: "TryResult") -> str:
    heading = f"== {result.model} #{result.number} · {result.figures}{' · scripted' * result.trace.scripted}"
    lines = (heading, result.output, *result.remarks)
    return "\n".join(filter(None, (*lines, result.error and f"Failed: {result.error}")))
