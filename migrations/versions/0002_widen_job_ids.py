"""Widen job ids, and keep the priority of a repeated request."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("is_bulk_again", sa.Boolean(), nullable=True))
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("jobs", "id", type_=sa.BigInteger())
        op.execute("ALTER SEQUENCE jobs_id_seq AS bigint")
