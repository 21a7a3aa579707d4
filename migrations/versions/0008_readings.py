"""Give each character the machine's reading."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("characters", sa.Column("reading", sa.Text))
    op.add_column("characters", sa.Column("reading_confidence", sa.Double))
