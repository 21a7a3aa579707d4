"""`calliindex db`."""

from contextlib import closing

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
