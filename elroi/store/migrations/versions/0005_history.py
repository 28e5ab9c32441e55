"""Indexes that keep the filters of Runs and Metrics quick."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_index("ix_runs_model_created_at", "runs", ["model", "created_at"])
    op.create_index("ix_runs_tenant_created_at", "runs", ["tenant", "created_at"])
    op.create_index(
        "ix_runs_filters", "runs", ["simulated", "created_at", "status", "squad_id", "model", "tenant"]
    )
