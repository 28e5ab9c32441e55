"""Quality against cost and against latency, with the variants that no other beats on both."""

from typing import TYPE_CHECKING

import streamlit as st

from elroi.experiments.result import Axis, Comparison
from elroi.render import elements
from elroi.render.palette import TONES, series_colour
from elroi.text import units
from elroi.ui import charts, components

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_AXES: dict[Axis, str] = {"cost": "Cost a run, USD", "tokens": "Tokens a run", "latency": "Median latency, s"}


def draw(result: Comparison) -> None:
    # A variant whose runs were all resumed has no latency.
    if not (scored := result.points("latency") | result.points("tokens")):
        return
    price: Axis = "cost" if len(result.points("cost")) >= min(2, len(scored)) else "tokens"
    axes: tuple[Axis, Axis] = (price, "latency")
    for column, axis in zip(st.columns(2, gap="large"), axes, strict=True):
        left_out = len(result.names) - len(result.points(axis))
        note = "No prices are known." if axis == "tokens" else "A hollow mark is beaten on both."
        with column:
            components.html(
                elements.heading(
                    f"Quality against {axis}", note + f" Unknown for {left_out}." * bool(left_out)
                )
            )
            charts.show(trade_off(result, axis), key=f"compare.figure.{axis}", height=300)


def trade_off(result: Comparison, axis: Axis) -> "Figure":
    """Quality against an axis. Bars are 95% intervals, and a hollow mark is a variant off the frontier."""
    from plotly.graph_objects import Figure

    scale = 1000 if axis == "latency" else 1
    points, frontier = result.points(axis), result.frontier(axis)
    figure = Figure()
    if frontier:
        # Steps, since no mix of two variants is on offer; the last runs on past the dearest variant.
        edge = [
            *(points[v] for v in frontier),
            (max(x for x, _ in points.values()) * 1.15, points[frontier[-1]][1]),
        ]
        line = {"color": TONES["neutral"], "dash": "dot", "width": 1.5, "shape": "hv"}
        xs, ys = [x / scale for x, _ in edge], [y for _, y in edge]
        figure.add_scatter(
            x=xs, y=ys, mode="lines", line=line, name="Frontier", hoverinfo="skip", showlegend=False
        )
    for variant, (x, y) in points.items():
        summary, colour = result.summaries[variant], series_colour(variant)
        low, high = summary.interval or (y, y)
        price = (
            units.duration(x)
            if axis == "latency"
            else units.cost(x)
            if axis == "cost"
            else f"{x:,.0f} tokens"
        )
        name = charts.text(result.names[variant], 40) + (
            "" if axis == "latency" or summary.counted else " (estimated)"
        )
        figure.add_scatter(
            x=[x / scale],
            y=[y],
            name=name,
            mode="markers",
            marker={
                "color": colour,
                "size": 13,
                "symbol": "circle" if variant in frontier else "circle-open",
                "line": {"width": 2, "color": colour},
            },
            error_y={
                "array": [max(0, high - y)],
                "arrayminus": [max(0, y - low)],
                "color": colour,
                "thickness": 1.2,
            },
            hovertext=f"{name}<br>first score {units.score(y)}<br>{charts.text(price)}<br>"
            f"passed {summary.passed:,} of {summary.runs:,}",
            hoverinfo="text",
        )
    figure.update_xaxes(title=_AXES[axis], rangemode="tozero", exponentformat="none")
    figure.update_yaxes(title="First score, with 95% interval")
    figure.update_layout(showlegend=True)
    return figure
