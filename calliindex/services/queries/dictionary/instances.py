"""A character's instances, straight from an index and in its order."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from calliindex.errors import UsageError
from calliindex.services.annotations import styles
from calliindex.services.annotations.names import work_named, writer_named
from calliindex.services.context import Context
from calliindex.sources.labelling import shown_name, tidy_name
from calliindex.store.models import Character, Work, WriterName
from calliindex.text.variants import fold


@dataclass(frozen=True)
class Filters:
    style: str | None = None
    """The label, or else the prediction."""
    writer_id: int | None = None
    work_id: int | None = None


def named_filters(
    context: Context, style: str | None = None, writer: str | None = None, work: str | None = None
) -> Filters:
    """A mistyped name is an error, as it would quietly match nothing."""
    style = styles.require(context, style) if style else None
    with context.database.read() as session:
        return Filters(
            style,
            _meant(session, "writer", tidy_name(writer)) if writer else None,
            _meant(session, "work", tidy_name(work)) if work else None,
        )


def _meant(session: Session, kind: str, name: str) -> int:
    """The one of that very name, or else the only one whose name is another form of it."""
    if kind == "work":
        exact, alike = work_named(name), select(Work.id, Work.title)
    else:
        exact, alike = writer_named(name), select(WriterName.writer_id, WriterName.name)
    if found := session.scalar(select(exact)):
        return int(found)
    names = dict(session.execute(alike.filter_by(folded=fold(name))).all())
    if not names:
        raise UsageError(f'The library has no {kind} named "{shown_name(name)}".')
    if len(names) > 1:
        choices = " or ".join(f'"{shown_name(one)}"' for one in sorted(names.values()))
        raise UsageError(f'The {kind} "{shown_name(name)}" may be {choices}; give one of those.')
    return next(iter(names))


def instances(key: str, filters: Filters) -> Select[Any, int, int]:
    """Each one's doubt, id and page's id: transcribed ones first, then the surest."""
    query = select(Character.doubt, Character.id, Character.page_id)
    query = query.where(Character.search_key == key)
    style: Any = Character.current_style
    writer: Any = Character.writer_id
    if filters.work_id:
        query = query.where(Character.work_id == filters.work_id)
        # Only the work's index is bounded by the work's size, so the others are hidden.
        style, writer = func.coalesce(style, ""), func.coalesce(writer, 0)
    if filters.style:
        query = query.where(style == filters.style)
    if filters.writer_id:
        query = query.where(writer == filters.writer_id)
    return query.order_by(Character.doubt, Character.id)
