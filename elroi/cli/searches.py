"""What `elroi diagnose`, `improve` and `optimize` share: their flags, the estimate, progress and the ending."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from elroi.cli import experiments, options
from elroi.cli.console import say, show, show_json, show_table

if TYPE_CHECKING:
    from elroi.experiments.searches.search import Plan, R, Search, SearchResult
    from elroi.experiments.work import Work


_MOST_LISTED = 50


def _list(context: click.Context, parameter: click.Parameter, asked: bool) -> None:
    if asked:
        from elroi.experiments.searches import control

        found = control.recent(control.kind_named(context.command.name or ""), limit=_MOST_LISTED)
        rows = [
            (s.id[:8], s.experiment.squad_id, s.about[:8], s.result.status, s.labelled_spending)
            for s in found
        ]
        show_table(("ID", "Squad", "Of", "Status", "Used"), rows) if rows else say("None is stored.")
        context.exit()


def _delete(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name is not None:
        from elroi.experiments.searches import control

        search_id = control.load(name, control.kind_named(context.command.name or "")).id
        control.delete(search_id)
        say(f"Deleted search {search_id[:8]}, with its runs.")
        context.exit()


search_options = experiments.flags(
    click.option("--estimate", is_flag=True, help="Print the likely cost, and spend nothing."),
    experiments.max_cost_option,
    click.option("--concurrency", type=int, metavar="N", help="The most runs at once. By default 8."),
    click.option(
        "--resume", metavar="ID", help="Go on with a search that ended early, or show a finished one."
    ),
    experiments.queue_option,
    click.option(
        "--list",
        is_flag=True,
        expose_value=False,
        callback=_list,
        help="List the stored searches of this kind.",
    ),
    click.option(
        "--delete", metavar="ID", expose_value=False, callback=_delete, help="Delete a search with its runs."
    ),
    options.json_option,
)
"""Adds the flags that `carry_out` takes as keywords, and `--json`."""


def carry_out(
    kind: type[Search[R]],
    plan: Callable[[], Plan[R]],
    *,
    as_json: bool,
    estimate: bool,
    resume: str | None,
    max_cost: float | None,
    concurrency: int | None,
) -> R:
    """Start or resume a search, report its progress, and return its result. With `estimate`, exit instead."""
    from elroi.experiments.designer import planning_client
    from elroi.experiments.searches import control

    if resume and estimate:
        raise click.UsageError("--estimate is for a new search. Leave out --resume.")
    if resume:
        if (stored := control.load(resume, kind)).experiment.status == "done":
            return stored.result
        work = control.resume(resume, kind, max_cost=max_cost, concurrency=concurrency)
    else:
        planned = plan()
        sentence = planned.estimate(planning_client())
        if estimate:
            show_json({"estimate": sentence}) if as_json else show(sentence)
            raise click.exceptions.Exit(0)
        work = control.start(planned, max_cost=max_cost, concurrency=concurrency)
        say(f"Search {work.id[:8]}. {sentence}")
    _follow(work, kind)
    stored = control.load(work.id, kind)
    say(stored.labelled_spending)
    return stored.result


def file_to_edit(kind: type[Search[R]], squad: str | None, squads: Path | None, resume: str | None) -> Path:
    """Return the file that `--apply` would write. Raises, before anything is spent, if there is none."""
    from elroi.experiments.searches import control
    from elroi.squad.library.lookup import resolve_squad

    return control.file_to_edit(kind, None if squad is None else resolve_squad(squad, squads), resume)


def conclude(
    kind: type[Search[R]], result: SearchResult, as_json: bool, print_text: Callable[[], None]
) -> None:
    """Print a result. One that is not whole says how to go on, and exits 1."""
    show_json(result.model_dump(mode="json")) if as_json else print_text()
    if result.status != "done":
        higher = " --max-cost USD" * (result.status == "capped")
        say(result.note or "It was stopped.")
        say(f"To go on: elroi {kind.kind} --resume {result.id[:8]}{higher}")
        raise click.exceptions.Exit(1)


def _follow(work: Work, kind: type[Search[R]]) -> None:
    """Report progress until the search ends. Ctrl-C stops it, and keeps what is done."""
    from elroi.experiments.searches import control

    said = ""

    def report() -> None:
        nonlocal said
        if (progress := control.load(work.id, kind).progress) != said:
            say(said := progress)

    experiments.await_work(work, report, lambda: control.load(work.id, kind).experiment)
