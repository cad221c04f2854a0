"""Keep the answers of models of parts of a round's labels"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("rounds", sa.Column("retraced", sa.LargeBinary(), nullable=True))
