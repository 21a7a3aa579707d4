"""Record how each page must be turned for its writing to stand upright."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("pages", sa.Column("turn", sa.Double, nullable=False, server_default="0"))
