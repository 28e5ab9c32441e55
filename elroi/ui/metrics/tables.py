"""The tables of sums. Each total is the sum of the rows above it."""

from collections.abc import Sequence

from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.service.metrics import Report, UsageSum, total
from elroi.text import units
from elroi.ui import components
from elroi.ui.metrics.drawing import AgentStyles

_MOST_ROWS = 40
_FIGURES = ("Calls", "Tokens", "In", "Cached", "Out", "Time in calls", "Cost", "Errors", "Retries")


def agents(report: Report, agent_styles: AgentStyles, *, simulated: bool) -> None:
    sums, whole = list(report.by_caller().items()), report.usage
    shown, rest = sums[:_MOST_ROWS], [usage for _, usage in sums[_MOST_ROWS:]]
    names = ["Agent", *["Squad"] * agent_styles.several_squads]
    rows = [
        [
            elements.named(agent_styles.name(caller), agent_styles.colour(caller)),
            *[name_html(agent_styles.squad_name(caller.squad_id))] * agent_styles.several_squads,
            *_figures(usage, whole, simulated),
        ]
        for caller, usage in sorted(shown, key=lambda item: item[0].agent is None)
    ]
    gap = [""] * agent_styles.several_squads
    if rest:
        rows.append([f"{len(rest)} others", *gap, *_figures(total(rest), whole, simulated)])
    table(names, _FIGURES, rows, ["Total", *gap, *_figures(whole, whole, simulated)])


def models(report: Report, *, simulated: bool) -> None:
    sums = report.by_model()
    whole = total(sums.values())

    def row(name: str, usage: UsageSum) -> list[str]:
        return [
            name_html(name),
            *_figures(usage, whole, simulated),
            units.duration(usage.mean_first_token_ms),
        ]

    if sums:
        table(
            ["Model"],
            [*_FIGURES, "Mean first token"],
            [row(*item) for item in sums.items()],
            row("Total", whole),
        )


def name_html(name: str) -> Markup:
    """A name that shows whole on hover, where its column cuts it short."""
    return tag("span", name, title=name)


def _figures(usage: UsageSum, whole: UsageSum, simulated: bool) -> list[str]:
    counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    cost = usage.cost_label(simulated=simulated)
    return [
        f"{usage.calls:,}",
        usage.tokens_text + _share(usage.tokens, whole.tokens),
        *(units.tokens(None if usage.tokens is None else count) for count in counts),
        units.duration(usage.busy_ms) + _share(usage.busy_ms, whole.busy_ms),
        # With a price missing, nobody's share of the cost is known.
        cost + (_share(usage.cost, whole.cost) if whole.cost else ""),
        f"{usage.errors:,}",
        f"{usage.retries:,}",
    ]


def _share(part: float | None, whole: float | None) -> Markup:
    share = "" if part is None or not whole else "<1%" if 0 < part / whole < 0.005 else f"{part / whole:.0%}"
    return join(" ", tag("small", share))


def table(
    names: Sequence[str], figures: Sequence[str], rows: Sequence[Sequence[str]], foot: Sequence[str] = ()
) -> None:
    """Draw a table whose columns are some `names` and then some `figures`."""

    def line(cells: Sequence[str], kind: str = "td") -> Markup:
        named = (tag(f"{kind}.el-name", cell) for cell in cells[: len(names)])
        counted = zip(figures, cells[len(names) :], strict=True)
        return tag("tr", named, (tag(kind, cell, data_label=title) for title, cell in counted))

    head, body = tag("thead", line([*names, *figures], "th")), tag("tbody", map(line, rows))
    whole = tag("table.el-blocks", head, body, tag("tfoot", foot and line(foot)))
    components.html(tag("div.el-sums", whole, tabindex=0))
