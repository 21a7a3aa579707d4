"""Creating and upgrading the schema."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, inspect, select, text

from calliindex.errors import CalliindexError
from calliindex.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0001"
"""The newest migration, repeated here so that opening a database need not load Alembic."""

_MIGRATION_LOCK = 0xCA111


def ensure_current(database: Database) -> None:
    """Create the schema in an empty database, and refuse one of another version."""
    revision = None
    # Two first connections to a new SQLite file must not both switch it to WAL.
    if database.file is None or (database.file.exists() and database.file.stat().st_size):
        with database.read() as session:
            revision = current_revision(session.connection())
    if revision is None:
        upgrade(database)
    elif revision != HEAD:
        _refuse_newer(revision)
        raise CalliindexError(
            "The database is from an older calliindex; run `calliindex db upgrade`."
        )


def upgrade(database: Database) -> None:
    from alembic import command

    with database.write() as session:
        if database.file is None:
            session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        _refuse_newer(current_revision(session.connection()))
        command.upgrade(alembic_config(session.connection()), "head")


def current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def alembic_config(connection: Connection | None) -> "Config":
    from alembic.config import Config

    package = Path(__file__).parents[1]
    # The wheel carries the migrations inside the package; a checkout has them beside it.
    folder = package / "migrations"
    if not folder.is_dir():
        folder = package.parent / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _refuse_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        raise CalliindexError("The database is from a newer calliindex; upgrade this program.")
