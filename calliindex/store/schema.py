"""Creating and upgrading the schema."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, inspect, select, text

from calliindex import private
from calliindex.errors import CalliindexError, UsageError
from calliindex.store.database import Database

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0010"
"""The newest migration, repeated here so that opening a database need not load Alembic."""

VERSION_TABLE = "alembic_version"
_REVISION = text(f"SELECT version_num FROM {VERSION_TABLE}")
_MIGRATION_LOCK = 0xCA111


def ensure_current(database: Database) -> None:
    """Create the schema in an empty database, and refuse one of another version."""
    revision = None
    # Two first connections to a new SQLite file must not both switch it to WAL.
    if database.file is None or (database.file.exists() and database.file.stat().st_size):
        with database.read() as session:
            _require_unicode(session.connection())
            revision = current_revision(session.connection())
    if revision is None:
        upgrade(database)
    else:
        _require_head(revision)


def require_unchanged(connection: Connection) -> None:
    """For a process that has been running while the database may have been upgraded."""
    _require_head(connection.scalar(_REVISION))


def _require_head(revision: str) -> None:
    refuse_newer(revision)
    if revision != HEAD:
        raise CalliindexError(
            "The database is from an older calliindex; run `calliindex db upgrade`."
        )


def upgrade(database: Database) -> None:
    with database.write() as session:
        migrate(session.connection())
    if database.file:
        private.close_to_others(database.file)


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command

    _require_unicode(connection)
    hold_migration_lock(connection)
    refuse_newer(current_revision(connection))
    command.upgrade(alembic_config(connection), revision)


def hold_migration_lock(connection: Connection) -> None:
    """Until the transaction ends. SQLite has one writer in any case."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))


def current_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(_REVISION)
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


def refuse_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        raise CalliindexError("The database is from a newer calliindex; upgrade this program.")


def _require_unicode(connection: Connection) -> None:
    """No other encoding holds every name. A library in one can still be read, to be copied."""
    if connection.dialect.name == "postgresql":
        encoding = connection.scalar(text("SHOW server_encoding"))
        if encoding != "UTF8":
            raise UsageError(
                f"The database is in {encoding}; make another with `createdb --encoding=UTF8 "
                "--locale=C --template=template0 NAME`, and move any library there with "
                "`calliindex db copy`."
            )
