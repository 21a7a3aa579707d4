"""What every service needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from calliindex.settings import Settings, load_settings
from calliindex.store.database import Database, database_url
from calliindex.store.schema import ensure_current


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    is_refreshed: bool = False
    """Whether a thread builds each new version's index files; until then the last one answers."""

    @classmethod
    def connect(cls, settings: Settings) -> "Context":
        database = Database(database_url(settings))
        ensure_current(database)
        return cls(settings, database)


@contextmanager
def open_context(settings: Settings | None = None) -> Iterator[Context]:
    context = Context.connect(settings or load_settings())
    try:
        yield context
    finally:
        context.database.close()
