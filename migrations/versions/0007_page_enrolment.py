"""Mark each page's enrolment, so that the writer model need take in only what has changed."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("pages", sa.Column("enrolment", sa.Integer, nullable=False, server_default="0"))
