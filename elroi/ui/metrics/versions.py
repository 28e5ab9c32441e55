"""How one squad did from version to version, model by model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from elroi.errors import InputError
from elroi.render.html import join, tag
from elroi.render.palette import series_colour
from elroi.service.metrics import RunGroup, Tally, tally
from elroi.squad.library import versions
from elroi.text import units
from elroi.ui import charts, session
from elroi.ui.metrics import drawing, tables
from elroi.ui.metrics.drawing import Chart

MOST_VERSIONS = 10


@dataclass(frozen=True)
class Trend:
    names: dict[str, str]
    """Of the latest versions, in the order of their first runs."""
    first_at: dict[str, float]
    tallies: dict[tuple[str, str], Tally]
    """By version and by the lead's model, since a change of model would pass for the version's doing."""


def trend_of(squad_id: str, outcomes: list[RunGroup]) -> Trend:
    groups: dict[tuple[str, str], list[RunGroup]] = {}
    first_at: dict[str, float] = {}
    for each in sorted((o for o in outcomes if o.squad_id == squad_id), key=lambda o: o.first_at):
        first_at.setdefault(each.version, each.first_at)
        groups.setdefault((each.version, each.model), []).append(each)
    numbers: dict[str | None, int] = {}
    with suppress(InputError):
        numbers = {
            saved.version: saved.number for saved in reversed(versions.versions(session.library(), squad_id))
        }
    names = {v: f"Version {numbers[v]}" if v in numbers else v[:8] for v in list(first_at)[-MOST_VERSIONS:]}
    return Trend(names, first_at, {key: tally(found) for key, found in groups.items() if key[0] in names})


def figures(trend: Trend) -> list[Chart]:
    score = _lines("Mean score by version", trend, lambda t: t.mean_score, units.score, drawing.SCORES)
    rate = _lines(
        "Accepted by version",
        trend,
        lambda t: t.accepted_share and 100 * t.accepted_share,
        lambda value: f"{value:.0f}% accepted",
        drawing.SCORES | {"ticksuffix": "%"},
    )
    return [score, rate]


def _lines(
    title: str,
    trend: Trend,
    measure: Callable[[Tally], float | None],
    words: Callable[[float], str],
    y_axis: dict[str, Any],
) -> Chart:
    traces = []
    for index, model in enumerate(sorted({model for _, model in trend.tallies})):
        found = [
            (place, value, sums.runs)
            for place, version in enumerate(trend.names)
            if (sums := trend.tallies.get((version, model))) and (value := measure(sums)) is not None
        ]
        if found:
            name = charts.text(model.partition("/")[2] or model, 24)
            hovers = [
                f"{charts.text(model)}<br>{words(value)}, of {units.plural(n, 'run')}"
                for _, value, n in found
            ]
            traces.append(
                {"type": "scatter", "mode": "lines+markers", "name": name, "cliponaxis": False}
                | {"x": [place for place, *_ in found], "y": [value for _, value, _ in found]}
                | {"marker": {"color": series_colour(index), "size": 9}}
                | {"hovertext": hovers, "hovertemplate": "%{hovertext}<extra></extra>"}
            )
    count = len(trend.names)
    x_axis = {
        "tickvals": list(range(count)),
        "ticktext": [charts.text(name) for name in trend.names.values()],
    }
    x_axis |= {"range": [-0.5, count - 0.5], "zeroline": False}
    return Chart(
        title, traces, {"xaxis": x_axis, "yaxis": y_axis}, blank="" if traces else "No run was scored."
    )


def table(trend: Trend, *, simulated: bool) -> None:
    rows = [
        [
            join(f"{name} ", tag("small", session.when(trend.first_at[version]))),
            tables.name_html(model),
            f"{sums.runs:,}",
            f"{sums.accepted_share:.0%}" if sums.own else "–",
            units.score(sums.mean_first_score),
            units.score(sums.mean_score),
            units.tokens(
                sums.tokens / sums.runs if sums.tokens or not sums.estimated else None, bool(sums.estimated)
            ),
            units.duration(sums.latency_ms / sums.runs),
            units.cost(sums.mean_cost, simulated=simulated),
        ]
        for version, name in reversed(trend.names.items())
        for (of, model), sums in sorted(trend.tallies.items(), key=lambda item: item[0])
        if of == version
    ]
    means = ["Mean first score", "Mean score", "Mean tokens", "Mean latency", "Mean cost"]
    tables.table(["Version", "Lead's model"], ["Runs", "Accepted", *means], rows)
