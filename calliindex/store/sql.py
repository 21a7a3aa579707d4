"""The few places where SQLite and PostgreSQL differ."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Double
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from calliindex.store.models import Base

Item = TypeVar("Item")


class Now(FunctionElement[float]):
    """The database's clock, so that workers' clocks need not agree."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM statement_timestamp()) AS double precision)"


def upsert(session: Session, model: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    table = Base.metadata.tables[model.__tablename__]
    if session.get_bind().dialect.name == "sqlite":
        return sqlite.insert(table)
    return postgresql.insert(table)


def chunked(items: Sequence[Item], size: int = 2000) -> Iterator[Sequence[Item]]:
    """Slices that stay within both databases' limits on parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
