import os
import secrets
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import inspect

from calliindex.cli.main import main
from calliindex.jobs.pool import LocalPool
from calliindex.services.context import open_context
from calliindex.store import schema
from tests.prerequisites import missing
from tests.servers import PostgresServer, ProgramMissingError, RedisServer
from tests.support import Result, drain

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")


def isolate(patch, home):
    for name in [name for name in os.environ if name.upper().startswith("CALLIINDEX_")]:
        patch.delenv(name)
    patch.setenv("CALLIINDEX_HOME", str(home))
    return home


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Keep module and session fixtures, which run before `home`, from the user's library too."""
    with pytest.MonkeyPatch.context() as patch:
        yield isolate(patch, tmp_path_factory.mktemp("session-home"))


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory):
    """An empty CALLIINDEX_HOME, with every other setting at its default."""
    return isolate(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session", autouse=True)
def _migrated_once():
    """A new SQLite library gets a copy of what the migrations made, at a tenth of their cost."""
    migrate, statements = schema.migrate, []

    def copying(connection, revision="head"):
        driver = connection.connection.driver_connection
        is_new = connection.dialect.name == "sqlite" and not inspect(connection).get_table_names()
        if not (is_new and revision == "head"):
            migrate(connection, revision)
        elif statements:
            for statement in statements:
                driver.execute(statement)
        else:
            migrate(connection)
            statements.extend(list(driver.iterdump())[1:-1])  # Without its BEGIN and COMMIT.

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "migrate", copying)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and benchmark fonts beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        missing(f"there is no evaluation data in {folder}")
    return folder


@pytest.fixture(scope="session")
def pens(shared):
    from tests.writer.pen_hands import Pens

    return Pens(shared)


@pytest.fixture
def illegible(monkeypatch):
    """Any text of the right length fits a page, as if its glyphs could not be read."""
    from calliindex.services.annotations import aligning

    trusted = aligning.trusted_guesses
    monkeypatch.setattr(aligning, "trusted_guesses", lambda rows: trusted([None] * len(rows)))


def serve(kind):
    try:
        server = kind()
    except ProgramMissingError as error:
        missing(str(error))
    with server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    yield from serve(PostgresServer)


@pytest.fixture(scope="session")
def redis_server():
    yield from serve(RedisServer)


@pytest.fixture
def postgres_url(postgres_server):
    """The SQLAlchemy URL of a new, empty database."""
    name = f"test_{secrets.token_hex(6)}"
    postgres_server.start()
    postgres_server.execute(f"CREATE DATABASE {name}")
    yield postgres_server.url_of(name)
    postgres_server.start()  # the test may have stopped it
    postgres_server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def redis_url(redis_server):
    """The URL of an empty Redis."""
    redis_server.start()
    redis_server.flush()
    return redis_server.url


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request, monkeypatch):
    """Run the test once embedded and once on PostgreSQL."""
    if request.param == "postgresql":
        monkeypatch.setenv("CALLIINDEX_DATABASE_URL", request.getfixturevalue("postgres_url"))
    return request.param


@pytest.fixture
def context(each_database):
    with open_context() as opened:
        yield opened


@pytest.fixture
def cli(monkeypatch, capsys):
    """Call the command in this process, jobs included, which saves starting a pool each time."""
    monkeypatch.setattr(LocalPool, "tend", lambda pool, *_: drain(pool._context))

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["calliindex", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        return Result(exit_.value.code or 0, *capsys.readouterr())

    return call
