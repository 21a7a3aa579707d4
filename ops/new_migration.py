"""Draft the migration that brings the schema up to the models: new_migration.py "Message"."""

import sys
import tempfile

from alembic import command
from alembic.script import ScriptDirectory

from calliindex.store.database import Database, parse_url
from calliindex.store.schema import alembic_config

with tempfile.TemporaryDirectory() as folder:
    database = Database(parse_url(f"sqlite:///{folder}/draft.sqlite3"))
    with database.write() as session:
        config = alembic_config(session.connection())
        command.upgrade(config, "head")
        number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
    database.close()
print(f"Review the new file in migrations/versions, then set schema.HEAD to {number:04}.")
