"""Figures with a point for each step's envelope, on its agent's row."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlencode

from elroi import units
from elroi.palette import SERIES, status_mark
from elroi.store.metrics.points import Points, StepPoint
from elroi.store.metrics.report import Caller
from elroi.store.metrics.usage import Usage
from elroi.ui import charts
from elroi.ui.metrics import drawing
from elroi.ui.metrics.cast import Cast
from elroi.ui.metrics.drawing import Chart, Trace

MOST_ROWS = 16


class StepCharts:
    def __init__(self, points: Points, cast: Cast) -> None:
        runs = {run.id: run for run in points.runs}
        self._steps = steps = points.steps
        self._runs = [runs[step.run_id] for step in steps]
        self._usages = [Usage.of(step) for step in steps]
        callers = [Caller(runs[step.run_id].squad_id, step.agent) for step in steps]
        counts = Counter(callers)
        named = sorted(caller for caller, _ in counts.most_common(MOST_ROWS - (len(counts) > MOST_ROWS)))
        rows = {caller: row for row, caller in enumerate(named)}
        self._ticks = [*map(cast.tick, named), *["Other agents"] * (len(counts) > len(named))]
        self._rows = [rows.get(caller, len(named)) for caller in callers]
        seen = Counter[int]()
        self._places = []
        for row in self._rows:
            self._places.append(drawing.scattered(row, seen[row]))
            seen[row] += 1
        self._colours = [cast.colour(caller) for caller in callers]
        self._heads = [
            f"<b>{charts.text(f'{step.step} · {cast.name(caller)}')}</b><br>{charts.text(step.model)}<br>"
            f"run {step.run_id[:8]} · {status_mark(step.status).word}<br>"
            for step, caller in zip(steps, callers, strict=True)
        ]
        self._addresses = [
            urlencode({"run": step.run_id, "tab": "inspector", "step": f"{step.step}@{step.attempt}"})
            for step in steps
        ]

    def quality(self) -> Chart:
        scores = [step.score for step in self._steps]
        scored = [index for index, score in enumerate(scores) if score is not None]
        if not scored:
            hint = "No step was scored.<br>A quality gate with <i>steps: score</i> judges each one."
            return Chart("Quality score by step", [], blank=hint, height=120)
        levels = sorted({(self._rows[index], self._runs[index].threshold or 0) for index in scored})
        threshold = {
            "type": "scatter",
            "name": "Threshold",
            "mode": "lines",
            "x": [x for _, level in levels for x in (level, level, None)],
            "y": [y for row, _ in levels for y in (row - 0.5, row + 0.5, None)],
            "line": drawing.THRESHOLD | {"dash": "solid"},
            "hoverinfo": "skip",
        }
        points = self._points(scores, lambda index: f"Score {units.score(scores[index])}")
        note = drawing.left_out(scores.count(None), "step", "with no score")
        return self._chart("Quality score by step", [threshold, points], drawing.SCORES, note)

    def attempts(self) -> Chart:
        def words(index: int) -> str:
            return drawing.tries_hover(self._steps[index].attempts, self._steps[index].retries)

        attempts, retries = [step.attempts for step in self._steps], [step.retries for step in self._steps]
        traces = [
            self._series("Attempts", SERIES[0], attempts, words),
            self._series("Transport retries", SERIES[2], [count or None for count in retries], words),
        ]
        traces[1]["marker"] |= {"symbol": "diamond-open", "size": 10, "opacity": 1}
        return self._chart(
            "Attempts and retries by step", traces, drawing.whole_numbers(max(*attempts, *retries))
        )

    def tokens(self) -> Chart:
        def words(index: int) -> str:
            return drawing.tokens_hover(self._usages[index])

        known = [None if usage.tokens is None else usage for usage in self._usages]
        traces = [
            self._series("In", drawing.IN, [usage and usage.input_tokens for usage in known], words),
            self._series("Out", drawing.OUT, [usage and usage.output_tokens for usage in known], words),
        ]
        note = drawing.left_out(known.count(None), "step", "with no count")
        return self._chart("Tokens by step", traces, {"rangemode": "tozero"}, note)

    def latency(self) -> Chart:
        seconds = [step.latency_ms / 1000 for step in self._steps]
        points = self._points(seconds, lambda index: units.duration(self._steps[index].latency_ms))
        return self._chart("Latency by step", [points], drawing.SECONDS)

    def cost(self) -> Chart:
        costs = [usage.cost for usage in self._usages]
        if all(run.simulated and not run.cost for run in self._runs):
            return Chart("Cost by step", [], blank="Simulated steps cost nothing.", height=120)
        if costs.count(None) == len(costs):
            return Chart("Cost by step", [], blank="The cost of these steps is unknown.", height=120)
        points = self._points(costs, lambda index: charts.text(self._usages[index].cost_text))
        note = drawing.left_out(costs.count(None), "step", "of unknown cost")
        return self._chart("Cost by step", [points], drawing.DOLLARS, note)

    def _points(self, values: Sequence[float | None], words: Callable[[int], str]) -> Trace:
        """In their agents' colours."""
        colours = [colour for colour, value in zip(self._colours, values, strict=True) if value is not None]
        return self._series("Steps", colours, values, words) | {"showlegend": False}

    def _series(
        self, name: str, colour: str | list[str], values: Sequence[float | None], words: Callable[[int], str]
    ) -> Trace:
        found = [index for index, value in enumerate(values) if value is not None]
        symbols = [_symbol(self._steps[index]) for index in found]
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": [values[index] for index in found],
            "y": [self._places[index] for index in found],
            "marker": {
                "color": colour,
                "symbol": symbols,
                "size": 10 if len(values) < 60 else 7,
                "opacity": 0.75,
            },
            "cliponaxis": False,
        } | drawing.clickable([self._addresses[i] for i in found], [self._heads[i] + words(i) for i in found])

    def _chart(self, title: str, traces: list[Trace], x_axis: dict[str, Any], note: str = "") -> Chart:
        layout = {
            "xaxis": x_axis | {"showgrid": True, "zeroline": False},
            "yaxis": drawing.rows_axis(self._ticks),
        }
        return Chart(title, traces, layout, note, drawing.rows_height(len(self._ticks)))


def _symbol(step: StepPoint) -> str:
    return "x" if step.status == "failed" else "square" if step.is_manager else "circle"
