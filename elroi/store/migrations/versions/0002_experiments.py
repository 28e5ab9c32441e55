"""Experiments, their cases and trials, and other judges' scores."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _columns(kind: Any, required: str = "", optional: str = "") -> list[sa.Column[Any]]:
    return [
        sa.Column(name, kind, nullable=name in optional.split()) for name in f"{required} {optional}".split()
    ]


def _belongs(table: str, column: str, to: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [to], name=f"fk_{table}_{column}", ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "experiments",
        *_columns(sa.Text, "id kind name design status", "note owner judging"),
        *_columns(sa.Double, "created_at", "max_cost heartbeat resumed_at"),
        *_columns(sa.Boolean, "simulated stopping"),
        *_columns(sa.Integer, "total concurrency", "done_before"),
        sa.PrimaryKeyConstraint("id", name="pk_experiments"),
    )
    op.create_index("ix_experiments_created_at", "experiments", ["created_at"])
    op.create_table(
        "experiment_cases",
        *_columns(sa.Text, "experiment_id data"),
        *_columns(sa.Integer, "position"),
        sa.PrimaryKeyConstraint("experiment_id", "position", name="pk_experiment_cases"),
        _belongs("experiment_cases", "experiment_id", "experiments.id"),
    )
    op.create_table(
        "trials",
        *_columns(sa.Text, "run_id experiment_id outcome answer feedback reason", "failure_kind"),
        *_columns(sa.Integer, "variant case_index repeat attempts"),
        *_columns(sa.BigInteger, "input_tokens output_tokens"),
        *_columns(sa.Boolean, "answered checks_passed estimated counted", "mark"),
        *_columns(sa.Double, optional="first_score score cost latency_ms"),
        sa.PrimaryKeyConstraint("run_id", name="pk_trials"),
        _belongs("trials", "experiment_id", "experiments.id"),
    )
    op.create_index("ix_trials_experiment_id", "trials", ["experiment_id"])
    op.create_table(
        "rescores",
        *_columns(sa.Text, "run_id judge feedback"),
        *_columns(sa.Double, "score", "first_score cost"),
        sa.PrimaryKeyConstraint("run_id", "judge", name="pk_rescores"),
        _belongs("rescores", "run_id", "trials.run_id"),
    )
