"""Listing, renaming, merging and removing writers."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import Session

from calliindex.errors import CalliindexError
from calliindex.services.context import Context
from calliindex.services.enrolment import mark_changed
from calliindex.services.labels import remove_images
from calliindex.sources.labelling import tidy_name
from calliindex.store.index_cache import discard_all
from calliindex.store.models import Label, LibraryVersion, Watch, WriterSample


@dataclass(frozen=True)
class WriterSummary:
    writer: str
    images: int
    samples: int
    characters: int
    """Different known characters."""


def list_writers(context: Context) -> list[WriterSummary]:
    with context.database.read() as session:
        rows = session.execute(
            select(
                Label.writer,
                func.count(Label.image_id.distinct()),
                func.count(WriterSample.position),
                func.count(WriterSample.character.distinct()),
            )
            .outerjoin(WriterSample, WriterSample.image_id == Label.image_id)
            .group_by(Label.writer)
        )
        summaries = [WriterSummary(writer, *counts) for writer, *counts in rows if writer]
    return sorted(summaries, key=lambda summary: summary.writer)


def rename(context: Context, old: str, new: str) -> None:
    new = tidy_name(new)
    with context.database.write() as session:
        if _is_enrolled(session, new):
            raise CalliindexError(
                f'"{new}" is already a writer; to join the two, use `calliindex writer merge`.'
            )
        _reassign(session, [old], new)


def merge(context: Context, names: Sequence[str], into: str) -> None:
    with context.database.write() as session:
        _reassign(session, names, require(session, into))


def remove(context: Context, name: str) -> int:
    """Delete the writer's images and all that was derived from them. Returns how many."""
    with context.database.write() as session:
        theirs = select(Label.image_id).where(Label.writer == require(session, name))
        image_ids = session.scalars(theirs).all()
        if session.scalar(select(theirs.where(Label.style.is_not(None)).exists())):
            session.execute(update(LibraryVersion).values(needs_rebuild=True))
        remove_images(session, image_ids)
    discard_all(context.settings.home)
    return len(image_ids)


def require(session: Session, name: str) -> str:
    """The name as it is stored."""
    name = tidy_name(name)
    if not _is_enrolled(session, name):
        raise CalliindexError(f'No writer is named "{name}"; see `calliindex writer list`.')
    return name


def _reassign(session: Session, names: Sequence[str], to: str) -> None:
    known = [require(session, name) for name in names]
    session.execute(update(Label).where(Label.writer.in_(known)).values(writer=to))
    for watch in session.scalars(select(Watch)):
        if watch.options["writer"] and tidy_name(watch.options["writer"]) in known:
            watch.options = watch.options | {"writer": to}
    mark_changed(session)


def _is_enrolled(session: Session, name: str) -> bool:
    return bool(session.scalar(select(exists().where(Label.writer == name))))
