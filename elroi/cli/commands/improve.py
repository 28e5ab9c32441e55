from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from elroi.cli import experiments, options, searches
from elroi.cli.console import say, show
from elroi.text import excerpt, units

if TYPE_CHECKING:
    from elroi.experiments.searches.improve_result import ChangedCase, ImproveResult
    from elroi.experiments.searches.search import Plan


@click.command()
@click.argument("squad", type=options.TEXT, required=False)
@experiments.cases_option
@click.option(
    "--with",
    "model",
    type=options.TEXT,
    metavar="MODEL",
    help="The model that reads failures and writes personas. By default, strong.",
)
@click.option(
    "--max-runs",
    type=int,
    metavar="N",
    help="The most runs that try new personas, apart from the first runs, the diagnosis and the final test. "
    "By default 150.",
)
@click.option("--max-tokens", type=int, metavar="N", help="The longest reply of the model of --with.")
@click.option("--apply", is_flag=True, help="Save the new personas as a version, if they are proven.")
@click.option(
    "--judge", type=options.TEXT, metavar="MODEL", help="The model that scores. By default, the squad's."
)
@options.var_option
@options.squads_option
@searches.search_options
def command(
    squad: str | None,
    cases_file: Path | None,
    model: str | None,
    max_runs: int | None,
    max_tokens: int | None,
    apply: bool,
    judge: str | None,
    variables: tuple[str, ...],
    squads: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Look for better personas, and test them on cases that the search never saw."""
    from elroi.experiments.searches import improve
    from elroi.experiments.searches.improve_result import apply_if_proven
    from elroi.squad.library.lookup import resolve_squad

    if squad is None and not flags["resume"]:
        raise click.UsageError("Name a squad, or give --resume ID.")
    if flags["resume"] and any((cases_file, model, max_runs, max_tokens, judge, variables)):
        raise click.UsageError(
            "A search goes on as it began. With --resume, give only its limits or --apply."
        )
    target = searches.file_to_edit(improve.Improving, squad, squads, flags["resume"]) if apply else None

    def plan() -> Plan[ImproveResult]:
        loaded = resolve_squad(squad or "", squads)
        cases, file = experiments.cases_of(squad or "", squads, cases_file)
        planned = improve.plan_improvement(
            loaded,
            cases,
            model=model,
            max_runs=max_runs,
            max_tokens=max_tokens,
            cases_file=file.name,
            judge=judge,
            variables=options.parse_variables(variables),
        )
        if warning := improve.forewarning(planned):
            say(warning)
        return planned

    result = searches.carry_out(improve.Improving, plan, as_json=as_json, **flags)
    try:
        result = apply_if_proven(result, target) if target else result
    finally:
        searches.conclude(improve.Improving, result, as_json, lambda: _print(result))


def _print(result: ImproveResult) -> None:
    from difflib import unified_diff

    from elroi.analysis.labels import SCRIPTED

    if result.simulated:
        show("SIMULATED: no model was called, so this says nothing about the squad's real answers.")
        show(f"SCRIPTED: {SCRIPTED}\n" * result.scripted)
    for change in result.changes:
        show(f"{change.agent}{'' if result.improved else ' (unproven)'}")
        for line in list(unified_diff(change.before.splitlines(), change.after.splitlines(), lineterm=""))[
            3:
        ]:
            show(f"  {line[0]} {line[1:]}" if line[0] != "@" else "  …")
        show(_cases("Fixes", change.fixes))
        show(_cases("Breaks", change.breaks))
        show(f"  {change.warning}\n" if change.warning else "")
    for line in filter(None, (result.summary, *result.warnings)):
        show(line)
    if result.applied:
        show(f"Saved as version {result.version}." if result.version else "The squad has this change.")
    elif result.improved:
        show(f"Nothing was saved. To save it: elroi improve --resume {result.id[:8]} --apply")
    elif result.changes:
        show("Nothing was saved.")


def _cases(verb: str, cases: list[ChangedCase]) -> str:
    names = [excerpt(each.name, 40) + " (may be noise)" * each.may_be_noise for each in cases]
    return (
        f"  {verb} {units.plural(len(cases), 'case')}: {'; '.join(names)}" if cases else f"  {verb} no case."
    )
