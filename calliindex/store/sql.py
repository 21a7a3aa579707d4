"""The few places where SQLite and PostgreSQL differ."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Double, func, select, text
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


def give_ids(session: Session, model: type[Base]) -> None:
    """Number the session's new rows of a table, so that they can be finished before the flush.

    That then inserts them in one statement, where SQLite would need one a row to return their ids.
    """
    new: list[Any] = [row for row in session.new if isinstance(row, model)]
    if rows := [row for row in new if row.id is None]:
        for row, id_ in zip(rows, _reserve(session, model.__tablename__, len(rows)), strict=True):
            row.id = id_


def _reserve(session: Session, table: str, count: int) -> Sequence[int]:
    connection = session.connection()
    if connection.dialect.name == "postgresql":
        ids = select(func.nextval(func.pg_get_serial_sequence(table, "id")))
        return sorted(connection.scalars(ids.select_from(func.generate_series(1, count))))
    # AUTOINCREMENT keeps the highest id that a table has ever had there, from its first row on.
    values = {"name": table, "count": count}
    highest = f"(SELECT coalesce(max(id), 0) FROM {table})"
    advance = (
        f"UPDATE sqlite_sequence SET seq = max(seq, {highest}) + :count "
        "WHERE name = :name RETURNING seq"
    )
    begin = f"INSERT INTO sqlite_sequence VALUES (:name, {highest} + :count) RETURNING seq"
    last = connection.scalar(text(advance), values) or connection.scalar(text(begin), values)
    return range(last - count + 1, last + 1)


def chunked(items: Sequence[Item], size: int = 2000) -> Iterator[Sequence[Item]]:
    """Slices that stay within both databases' limits on parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
