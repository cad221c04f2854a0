"""Note who works alone"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "projects", sa.Column("alone", sa.Boolean(), nullable=False, server_default=sa.false())
    )
