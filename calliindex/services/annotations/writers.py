"""Listing, renaming and merging writers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, exists, func, or_, select, union, update
from sqlalchemy.orm import Session

from calliindex.errors import CalliindexError, UsageError
from calliindex.services.annotations.names import writer_ids, writer_named
from calliindex.services.context import Context
from calliindex.services.pipeline import staleness
from calliindex.services.pipeline.models import HAND
from calliindex.sources.labelling import tidy_name
from calliindex.sources.sheets.nobody import is_nobody
from calliindex.store.features import by_model
from calliindex.store.models import (
    Annotation,
    Character,
    Feature,
    Label,
    Location,
    Watch,
    Writer,
    WriterName,
)
from calliindex.vocabulary import name_key


@dataclass(frozen=True)
class WriterSummary:
    writer: str
    images: int
    samples: int
    characters: int
    """Different known characters."""
    other_names: list[str]


def list_writers(context: Context) -> list[WriterSummary]:
    with context.database.read() as session:
        written = union(
            select(Label.writer_id, Label.image_id).where(Label.writer_id.is_not(None)),
            select(Character.writer_id, Character.image_id).where(Character.writer_id.is_not(None)),
        ).subquery()
        images = select(Writer.id, Writer.name, func.count()).join(
            written, written.c[0] == Writer.id
        )
        samples = select(Character.writer_id, func.count(), func.count(Character.text.distinct()))
        samples = samples.join(Feature, by_model(HAND)).where(Character.writer_id.is_not(None))
        counts = {row[0]: row[1:] for row in session.execute(samples.group_by(Character.writer_id))}
        names = other_names(session)
        rows = [
            (name, count, *counts.get(id_, (0, 0)), names[id_])
            for id_, name, count in session.execute(images.group_by(Writer.id, Writer.name))
        ]
        return sorted((WriterSummary(*row) for row in rows), key=lambda summary: summary.writer)


def other_names(session: Session, writer_id: int | None = None) -> defaultdict[int, list[str]]:
    """By writer: of this one, or of all."""
    query = (
        select(Writer.id, WriterName.name).join(WriterName).where(WriterName.name != Writer.name)
    )
    query = query.where(Writer.id == writer_id) if writer_id else query
    names = defaultdict(list)
    for id_, name in session.execute(query.order_by(WriterName.key)):
        names[id_].append(name)
    return names


def rename(context: Context, old: str, new: str) -> None:
    """The old name is free again afterwards."""
    new = tidy_name(new)
    with context.database.write(alone=True) as session:
        writer, other = require(session, old, or_on_the_way=True), find(session, new)
        if other and other is not writer:
            raise CalliindexError(
                f'"{new}" is already a writer; join them with `calliindex writer merge`.'
            )
        # The name may be left over from somebody who has no writing here any more.
        _absorb(session, writer.id, {session.scalar(select(writer_named(new)))})
        keys = [name_key(writer.name), name_key(new)]
        _redirect_watches(session, writer, new)
        session.execute(delete(WriterName).where(WriterName.key.in_(keys)))
        session.add(WriterName(key=name_key(new), name=new, writer_id=writer.id))
        writer.name = new
        staleness.after_enrolment(session)


def merge(context: Context, names: Sequence[str], into: str) -> None:
    """Their names become other names of the one who remains."""
    with context.database.write(alone=True) as session:
        heir = require(session, into)
        _absorb(session, heir.id, {require(session, name, or_on_the_way=True).id for name in names})
        staleness.after_enrolment(session)


def set_other_names(
    context: Context, name: str, add: Sequence[str], remove: Sequence[str] = ()
) -> None:
    """Sheets and queries accept any of these. The writer need have no writing yet."""
    with context.database.write(alone=True) as session:
        (writer_id,) = writer_ids(session, [tidy_name(name)]).values()
        own = name_key(session.get_one(Writer, writer_id).name)
        for other in map(tidy_name, add):
            holder = find(session, other, or_on_the_way=True)
            if holder and holder.id != writer_id:
                raise CalliindexError(
                    f'"{other}" is already a writer; join them with `calliindex writer merge`.'
                )
            _absorb(
                session, writer_id, set(session.scalars(select(Writer.id).filter_by(name=other)))
            )
            session.merge(WriterName(key=name_key(other), name=other, writer_id=writer_id))
        for other in map(tidy_name, remove):
            known = session.get(WriterName, name_key(other))
            if known is None or known.writer_id != writer_id or known.key == own:
                raise CalliindexError(f'"{other}" is not another name of {name}.')
            session.delete(known)


def find(session: Session, name: str, or_on_the_way: bool = False) -> Writer | None:
    """A writer who has writing in the library, or if asked, a file that names them."""
    tables: list[Any] = [Label, Character, *[Location] * or_on_the_way]
    is_here = or_(*(exists().where(table.writer_id == Writer.id) for table in tables))
    return session.scalar(select(Writer).where(Writer.id == writer_named(name), is_here))


def require(session: Session, name: str, or_on_the_way: bool = False) -> Writer:
    name = tidy_name(name)
    if writer := find(session, name, or_on_the_way):
        return writer
    raise CalliindexError(f'No writer is named "{name}"; see `calliindex writer list`.')


def require_somebody(name: str) -> None:
    if is_nobody(name):
        raise UsageError(f'"{name}" is nobody; give this hand a name of its own, such as "Hand A".')


def _absorb(session: Session, heir: int, others: set[int | None] | set[int]) -> None:
    """Annotations that do not count now are handed over too, as an undo can bring them back."""
    ids = [id_ for id_ in others if id_ not in (None, heir)]
    for table in (Annotation, Character, Label, Location, WriterName):
        session.execute(update(table).where(table.writer_id.in_(ids)).values(writer_id=heir))
    session.execute(delete(Writer).where(Writer.id.in_(ids)))


def _redirect_watches(session: Session, writer: Writer, new: str) -> None:
    for watch in session.scalars(select(Watch)):
        if name_key((watch.options["writer"] or "").strip()) == name_key(writer.name):
            watch.options = watch.options | {"writer": new}
