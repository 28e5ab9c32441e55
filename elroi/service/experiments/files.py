"""A result as a file to take away."""

import json
from collections.abc import Callable
from typing import NamedTuple

from elroi.analysis.comparison.exports import describe, to_csv
from elroi.analysis.comparison.result import Comparison
from elroi.service.experiments.reading import texts


class Format(NamedTuple):
    title: str
    mime: str
    write: Callable[[Comparison], bytes]


def _csv(result: Comparison) -> bytes:
    return to_csv(result, texts(result))


def _json(result: Comparison) -> bytes:
    return f"{json.dumps(describe(result, texts(result)), ensure_ascii=False, indent=2)}\n".encode()


def _html(result: Comparison) -> bytes:
    from elroi.sharing.comparison_page import comparison_page

    return comparison_page(result, texts(result)).encode()


FORMATS = {
    ".html": Format("HTML, a report in one file", "text/html", _html),
    ".csv": Format("CSV, a row for each run", "text/csv", _csv),
    ".json": Format("JSON, with every figure", "application/json", _json),
}
