"""A result as a file to take away."""

import json
from collections.abc import Callable

from elroi.analysis.comparison.exports import describe, to_csv
from elroi.analysis.comparison.result import Comparison
from elroi.service.experiments.reading import texts


def _json(result: Comparison) -> bytes:
    return f"{json.dumps(describe(result, texts(result)), ensure_ascii=False, indent=2)}\n".encode()


FORMATS: dict[str, Callable[[Comparison], bytes]] = {
    ".csv": lambda result: to_csv(result, texts(result)),
    ".json": _json,
}
