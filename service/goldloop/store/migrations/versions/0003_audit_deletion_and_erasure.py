"""Audit, deletion and erasure"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MOMENTS = [
    ("imports", "erased_at"),
    ("items", "erased_at"),
    ("projects", "erased_at"),
    ("projects", "deleted_at"),
    ("users", "disabled_at"),
]
INDEXES = [("events", "person"), ("events", "project"), ("finding_items", "item_id")]
SPARSE_INDEXES = [
    ("answers", "assignment_id"),
    ("arrivals", "job_id"),
    ("items", "round_id"),
    ("items", "route"),
]


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=True),
        sa.Column("project", sa.Text(), nullable=True),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    for table, column in MOMENTS:
        op.add_column(table, sa.Column(column, sa.Double(), nullable=True))
    for table, column in INDEXES + SPARSE_INDEXES:
        given = sa.text(f"{column} IS NOT NULL") if (table, column) in SPARSE_INDEXES else None
        name = op.f(f"ix_{table}_{column}")
        op.create_index(name, table, [column], sqlite_where=given, postgresql_where=given)
