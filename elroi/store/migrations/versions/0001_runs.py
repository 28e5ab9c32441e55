"""Runs, their events and texts, and what is drawn from them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _consumption() -> list[sa.Column[Any]]:
    return [
        *_required(sa.Integer, "retries"),
        *_required(sa.BigInteger, "input_tokens", "output_tokens", "cached_tokens"),
        *_required(sa.Boolean, "estimated"),
        *_optional(sa.Double, "cost", "latency_ms"),
    ]


def _of_a_run(table: str, key: tuple[str, ...], *rest: Any) -> None:
    op.create_table(
        table,
        *_required(sa.Text, "run_id"),
        *rest,
        sa.PrimaryKeyConstraint("run_id", *key, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=f"fk_{table}_run_id", ondelete="CASCADE"),
    )


def _index(table: str, *columns: str, unique: bool = False) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns), unique=unique)


def upgrade() -> None:
    op.create_table(
        "runs",
        *_required(sa.Text, "id", "status", "tenant", "origin", "squad_id", "squad_name", "squad_version"),
        *_required(sa.Text, "model", "prompt"),
        *_required(sa.Double, "created_at"),
        *_required(sa.Boolean, "simulated", "edited", "queued"),
        *_required(sa.Integer, "attempts", "calls"),
        *_optional(sa.Text, "parent_id", "thread_id", "experiment_id", "answer", "failure_kind", "error"),
        *_optional(sa.Text, "idempotency_key", "owner", "control"),
        *_optional(sa.Double, "score", "first_score", "threshold", "heartbeat"),
        *_consumption(),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
    )
    for column in ("created_at", "parent_id", "thread_id", "experiment_id"):
        _index("runs", column)
    _index("runs", "status", "created_at")
    _index("runs", "squad_id", "created_at")
    _index("runs", "tenant", "idempotency_key", unique=True)
    _of_a_run(
        "events", ("seq",), *_required(sa.Integer, "seq", "version"), *_required(sa.Text, "type", "data")
    )
    op.create_table(
        "texts",
        *_required(sa.Text, "hash"),
        *_required(sa.LargeBinary, "body"),
        sa.PrimaryKeyConstraint("hash", name="pk_texts"),
    )
    _of_a_run(
        "run_texts",
        ("hash",),
        *_required(sa.Text, "hash"),
        sa.ForeignKeyConstraint(["hash"], ["texts.hash"], name="fk_run_texts_hash"),
    )
    _index("run_texts", "hash")
    _of_a_run("run_words", (), *_required(sa.Text, "words"))
    _of_a_run(
        "steps",
        ("key",),
        *_required(sa.Text, "key", "step", "agent", "model", "status"),
        *_required(sa.Integer, "attempt", "attempts"),
        *_required(sa.Boolean, "is_manager", "reused"),
        *_optional(sa.Double, "score"),
        *_consumption(),
    )
    _of_a_run(
        "calls",
        ("key",),
        *_required(sa.Text, "key", "kind", "agent", "model", "status"),
        *_optional(sa.Text, "step", "failure_kind"),
        *_optional(sa.Double, "first_token_ms"),
        *_consumption(),
    )
