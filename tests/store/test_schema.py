import hashlib

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, inspect, text

from calliindex.errors import CalliindexError
from calliindex.store import originals, schema
from calliindex.store.models import Base


def test_migrations_equal_the_models(context):
    with context.database.read() as session:
        connection = session.connection()
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        for name, table in Base.metadata.tables.items():
            assert {check["name"] for check in inspect(connection).get_check_constraints(name)} == {
                check.name for check in table.constraints if isinstance(check, CheckConstraint)
            }


def test_head_is_the_newest_migration():
    scripts = ScriptDirectory.from_config(schema.alembic_config(None))
    assert scripts.get_current_head() == schema.HEAD


@pytest.mark.parametrize("opening", [schema.ensure_current, schema.upgrade])
def test_a_newer_database_is_refused(context, opening):
    with context.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CalliindexError, match="newer calliindex"):
        opening(context.database)


def test_an_original_comes_back_whole_from_its_chunks(context, monkeypatch):
    monkeypatch.setattr(originals, "CHUNK_BYTES", 100)
    data = bytes(range(256)) * 5
    sha256 = hashlib.sha256(data).hexdigest()
    with context.database.write() as session:
        originals.put(session, {sha256: data})
        originals.put(session, {sha256: data})
        assert originals.get(session, sha256) == data
