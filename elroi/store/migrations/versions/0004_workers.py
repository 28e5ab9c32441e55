"""Workers, and the provider slots that they share."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "workers",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("id", "name", "providers")),
        sa.Column("draining", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("started_at", "heartbeat")),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "slots",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("id", "worker_id", "provider")),
        sa.Column("ticket", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_slots"),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], name="fk_slots_worker_id", ondelete="CASCADE"),
    )
