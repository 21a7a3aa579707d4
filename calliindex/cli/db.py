"""`calliindex db`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from calliindex.cli.output import say

app = typer.Typer(help="Look after the database.", no_args_is_help=True)


@app.command()
def upgrade() -> None:
    """Create the schema, or migrate it to this version of calliindex."""
    from calliindex.settings import load_settings
    from calliindex.store import schema
    from calliindex.store.database import Database, database_url

    with closing(Database(database_url(load_settings()))) as database:
        schema.upgrade(database)
    say(f"The database is at revision {schema.HEAD}.")


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Write one snapshot of the whole library to a file. Work can go on meanwhile."""
    from calliindex.services.backup import back_up
    from calliindex.settings import load_settings

    back_up(load_settings(), file.expanduser())
    say(f"Backed up to {file}.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="Made by `db backup`.")]) -> None:
    """Fill an empty database from a backup."""
    from calliindex.services import backup
    from calliindex.settings import load_settings

    backup.restore(load_settings(), file.expanduser())
    say(f"Restored from {file}.")


@app.command()
def copy(
    url: Annotated[str, typer.Argument(help="An empty PostgreSQL database, or a new SQLite file.")],
) -> None:
    """Copy the library to another database, as from the embedded one to PostgreSQL."""
    from calliindex.services.backup import copy_to
    from calliindex.settings import load_settings

    copy_to(load_settings(), url)
    say("Copied. To use the copy, set CALLIINDEX_DATABASE_URL to its URL.")
