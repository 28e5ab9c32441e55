"""The page that every export is set in, and the pieces that only exports have."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from elroi.analysis import labels
from elroi.render import elements
from elroi.render.html import Content, Markup, join, tag
from elroi.text import excerpt
from elroi.trace.simulation import Simulable

# Nothing on the page asks for anything; this makes the browser hold it to that.
_HEAD = Markup(
    '<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
    "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'\">"
    '<meta http-equiv="x-dns-prefetch-control" content="off">'
    '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
)
_LONGEST_UNBROKEN = 16


def document(title: str, *body: Content) -> str:
    """A whole page. A plain `str` in its body shows as text."""
    style = elements.style_sheet(elements.STYLES, Path(__file__).with_name("page.css"))
    head = tag("head", _HEAD, tag("title", f"{excerpt(title, 100)} · Elroi"), style)
    main = tag("main.el-page", body, tag("footer", elements.note("Exported from Elroi.")))
    return "<!doctype html>\n" + str(tag("html", head, tag("body", main), lang="en")) + "\n"


def section(title: str, *content: Content) -> Markup:
    """A part of the page, or nothing where it would be empty."""
    body = join(content)
    return body and tag("section", tag("h2", title), body)


def simulation_notices(output: Simulable) -> Iterator[Markup]:
    """Yield the label of simulated output, which in print is on every sheet, and that of scripted output."""
    if output.simulated:
        said = "This output comes from Elroi's simulator, not from a model."
        yield tag("div.simulated", elements.notice(said, "warn", "Simulated."))
    if output.scripted:
        yield elements.notice(labels.SCRIPTED, "warn", "Scripted.")


def figure(value: str, remark: str = "") -> Markup:
    """A table's cell. A long name may break anywhere, so that it does not push the table off the sheet."""
    return join(
        tag("span.long", value) if len(value) > _LONGEST_UNBROKEN else value, remark and tag("small", remark)
    )


def table(header: Sequence[str], rows: Iterable[Iterable[Content]]) -> Markup:
    return tag("div.table", elements.block_table(header, rows, figure))


def moment(at: float) -> str:
    """A date and time in UTC, since the reader may be anywhere."""
    when = datetime.fromtimestamp(at, UTC)
    return f"{when.day} {when:%b %Y, %H:%M} UTC"
