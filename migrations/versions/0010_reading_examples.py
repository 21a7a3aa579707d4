"""Let a reading name the example that it learnt from, and index characters for phrases."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_FILL = """
    UPDATE characters SET next_key = following.key FROM (
        SELECT id, lead(search_key, 1, '') OVER (
            PARTITION BY page_id, role ORDER BY position, id
        ) AS key FROM characters WHERE is_present
    ) AS following WHERE following.id = characters.id AND characters.search_key IS NOT NULL
"""
_PARTIAL_INDEXES = {
    "transcribed": (["id"], "text IS NOT NULL"),
    "taught": (["example_id"], "example_id IS NOT NULL"),
    "search_key_next_key": (
        ["search_key", "next_key", "doubt", "id"],
        "search_key IS NOT NULL AND next_key IS NOT NULL",
    ),
}


def upgrade() -> None:
    op.add_column("characters", sa.Column("example_id", sa.Integer))
    op.add_column("characters", sa.Column("example_text", sa.Text))
    op.add_column("characters", sa.Column("example_cosine", sa.Double))
    op.add_column("characters", sa.Column("next_key", sa.Text))
    op.execute(_FILL)
    for name, (columns, condition) in _PARTIAL_INDEXES.items():
        where = sa.text(condition)
        op.create_index(
            f"ix_characters_{name}",
            "characters",
            columns,
            sqlite_where=where,
            postgresql_where=where,
        )
    op.create_index("ix_characters_page_id_position", "characters", ["page_id", "position"])
    op.drop_index("ix_characters_page_id", "characters")
