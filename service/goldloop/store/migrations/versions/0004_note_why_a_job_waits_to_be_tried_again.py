"""Note why a job waits to be tried again"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    wide = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("jobs", sa.Column("setbacks", wide, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("setback", sa.Text()))
    op.add_column("jobs", sa.Column("retry_at", sa.Double()))
