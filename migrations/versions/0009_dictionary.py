"""Index characters by what they say, and names by a key that all their forms share."""

import sqlalchemy as sa
from alembic import op

from calliindex.text.variants import fold

revision = "0009"
down_revision = "0008"

_FILTERS = ((), ("current_style",), ("writer_id",), ("writer_id", "current_style"), ("work_id",))
_FILL = """
    UPDATE characters SET
        search_key = CASE WHEN is_present THEN coalesce(text, reading) END,
        doubt = CASE WHEN text IS NULL THEN 1 - reading_confidence ELSE -1 END,
        work_id = (SELECT work_id FROM labels WHERE labels.image_id = characters.image_id),
        current_style = coalesce(style, (
            SELECT value FROM predictions WHERE character_id = characters.id AND task = 'style'
        ))
"""


def upgrade() -> None:
    op.add_column("characters", sa.Column("search_key", sa.Text))
    op.add_column("characters", sa.Column("doubt", sa.Double))
    op.add_column("characters", sa.Column("work_id", sa.Integer))
    op.add_column("characters", sa.Column("current_style", sa.Text))
    op.execute(_FILL)
    for filters in _FILTERS:
        columns = ["search_key", *filters]
        known = sa.text(" AND ".join(f"{one} IS NOT NULL" for one in columns))
        op.create_index(
            "ix_characters_" + "_".join(columns),
            "characters",
            [*columns, "doubt", "id"],
            sqlite_where=known,
            postgresql_where=known,
        )
    _fold("characters", "search_key")
    for table in ("works", "writer_names"):
        op.add_column(table, sa.Column("folded", sa.Text))
        op.execute(f"UPDATE {table} SET folded = key")
        op.create_index(f"ix_{table}_folded", table, ["folded"])
        _fold(table, "folded")


def _fold(table: str, column: str) -> None:
    """One statement for each distinct value, whose rows the column's index finds."""
    connection = op.get_bind()
    values = connection.scalars(sa.text(f"SELECT DISTINCT {column} FROM {table}")).all()
    if changes := [{"old": one, "new": fold(one)} for one in values if one and fold(one) != one]:
        change = f"UPDATE {table} SET {column} = :new WHERE {column} = :old"
        connection.execute(sa.text(change), changes)
