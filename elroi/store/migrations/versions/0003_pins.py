"""The runs that are pinned for demos."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "pins",
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("run_id", name="pk_pins"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_pins_run_id", ondelete="CASCADE"),
    )
