"""The runs, steps and calls that a figure draws one by one: all of them, or an even spread."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, Integer, Select, Subquery, func, select

from elroi.store.listing import SUMMARIES, RunSummary
from elroi.store.tables.runs import calls, runs, steps

MOST_RUNS = 150
MOST_PARTS = 400


@dataclass(frozen=True, slots=True)
class StepPoint:
    """A manager's figures include those of its own steps, so steps are never added up: calls are."""

    run_id: str
    step: str
    attempt: int
    agent: str
    model: str
    status: str
    is_manager: bool
    score: float | None
    attempts: int
    retries: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    estimated: bool
    cost: float | None
    latency_ms: float


@dataclass(frozen=True, slots=True)
class CallPoint:
    run_id: str
    key: str
    model: str
    first_token_ms: float


@dataclass(frozen=True)
class Points:
    runs: list[RunSummary]
    """Oldest first. The newest is always there."""
    every: int
    """One run in so many is drawn."""
    steps: list[StepPoint]
    all_steps: int
    """How many steps those runs ran."""
    calls: list[CallPoint]
    """Of the runs that are neither edited nor forks, since they compare models."""
    all_calls: int


def read_points(connection: Connection, scope: Subquery, count: int) -> Points:
    every = max(1, -(-count // MOST_RUNS))
    place = func.row_number(type_=Integer).over(order_by=scope.c.created_at.desc()).label("place")
    numbered = select(scope.c.id, place).subquery()
    # One of each stretch, from a place that moves by the golden ratio. A fixed place would show one model
    # alone, of an experiment that takes two in turn.
    stretch, within = (numbered.c.place - 1) // every, (numbered.c.place - 1) % every
    spread = select(numbered.c.id).where(within == stretch * 618 % 1000 * every // 1000)
    query = SUMMARIES.where(runs.c.id.in_(spread)).order_by(runs.c.created_at)
    drawn = [RunSummary(*row) for row in connection.execute(query)]

    ran = select(*(steps.c[field.name] for field in fields(StepPoint))).where(
        steps.c.run_id.in_([run.id for run in drawn]), ~steps.c.reused, steps.c.latency_ms.is_not(None)
    )
    timed = select(*(calls.c[field.name] for field in fields(CallPoint))).where(
        calls.c.run_id.in_([run.id for run in drawn if not run.edited and not run.parent_id]),
        calls.c.first_token_ms.is_not(None),
    )
    step_rows, all_steps = _some(connection, ran, [steps.c.run_id, steps.c.key])
    call_rows, all_calls = _some(connection, timed, [calls.c.run_id, calls.c.key])
    step_points, call_points = [StepPoint(*row) for row in step_rows], [CallPoint(*row) for row in call_rows]
    return Points(drawn, every, step_points, all_steps, call_points, all_calls)


def _some(
    connection: Connection, query: Select[Any], order: list[Any]
) -> tuple[Sequence[Sequence[Any]], int]:
    """Run ids are random, so the first rows by id are a fair sample. Every third step would not be: in a
    squad of three it is always the same agent's."""
    count = connection.scalar(select(func.count()).select_from(query.subquery())) or 0
    return connection.execute(query.order_by(*order).limit(MOST_PARTS)).all(), count
