"""Deleting images, writers and deliveries, so that nothing of them stays or comes back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from calliindex.errors import UsageError
from calliindex.services.admin import leftover_names
from calliindex.services.admin.check.stored_bytes import is_orphan
from calliindex.services.annotations import corrections, current, names, writers
from calliindex.services.context import Context
from calliindex.services.indexes import upkeep
from calliindex.services.indexes.sift.entries import delete_entries
from calliindex.services.intake.uploads import UPLOADS
from calliindex.services.pipeline import staleness
from calliindex.services.pipeline.staleness import Stale
from calliindex.sources.labelling import shown_name, tidy_name
from calliindex.sources.opening import source_root
from calliindex.store import originals, queue, removed
from calliindex.store.changes import Consumer
from calliindex.store.job_kinds import JobKind, Subject, kinds_on
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import (
    Annotation,
    Character,
    Holding,
    Image,
    Label,
    Location,
    Origin,
    OriginalChunk,
    Page,
    Source,
    Watch,
)
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.vocabulary import REMOVED, WRITER_REMOVED, Field, JobState

_NEARLY_ALL = 0.9
"""The finder may see a few characters where a sheet has no box. A colophon is never this much."""
_FORGOTTEN: dict[str, Any] = {"said": {}, "writer_id": None, "work_id": None, "is_applied": False}


@dataclass(frozen=True)
class NamedImage:
    image: str
    path: str | None


@dataclass(frozen=True)
class Withdrawal:
    """What removing sources with their images does."""

    deleted: list[NamedImage]
    """Earlier versions of overwritten files have no path."""
    kept: int
    """Images that another source also holds. They lose only the labels that these gave."""


@dataclass(frozen=True)
class WriterRemoval:
    deleted: int
    kept: list[NamedImage]
    """Images of which they wrote only a part."""


def remove_images(context: Context, image_ids: Sequence[int]) -> None:
    """Their rows in the indexes are erased in place, so the cost is that of these images."""
    characters: list[int] = []
    pages: list[int] = []
    works: list[int] = []
    with context.database.write(alone=True) as session:
        for ids in chunked(image_ids):
            characters += session.scalars(select(Character.id).where(Character.image_id.in_(ids)))
            pages += session.scalars(select(Page.id).where(Page.image_id.in_(ids)))
            in_works = select(Label.work_id).where(Label.image_id.in_(ids))
            works += filter(None, session.scalars(in_works))
            hashes = session.scalars(select(Image.sha256).where(Image.id.in_(ids))).all()
            removed.record_images(session, hashes)
            _delete_files(session, hashes, with_entries=False)
        queue.request(session, JobKind.SCRUB)
    levels = Consumer.CHARACTER, Consumer.ASIDE, Consumer.EXAMPLE, Consumer.SIFT
    gone = dict.fromkeys(levels, characters)
    upkeep.erase(context, gone | {Consumer.PAGE: pages, Consumer.WORK: works})
    _clear_traces(context)


def remove_writer(context: Context, name: str) -> WriterRemoval:
    """Delete the writer's images, and their files that are still on the way."""
    with _removing(context) as session:
        # One who is named only on some pages of a queued book has no other trace yet.
        known = session.scalar(select(names.writer_named(tidy_name(name))))
        writer_id = known or writers.require(session, name).id
        all_names = leftover_names.names_of(session, writer_id)
        is_anothers = exists().where(
            Image.sha256 == Location.sha256,
            Label.image_id == Image.id,
            Label.writer_id != writer_id,
        )
        is_stored = exists().where(Image.sha256 == Location.sha256)
        theirs = (Location.writer_id == writer_id) & (
            Location.said["writer"].as_string().is_not(None) | ~is_stored
        )
        not_yet_done = ~queue.has_job(JobKind.INGEST, Location.id, JobState.DONE, JobState.SKIPPED)
        on_the_way = select(Location.sha256).where(theirs, not_yet_done, ~is_anothers)
        hashes = {*session.scalars(_images_by(writer_id)), *session.scalars(on_the_way)}
        removed.record_writers(session, all_names)
        # Their other files are copies of what is now somebody else's, or could not be read.
        _skip_locations(session, theirs & not_yet_done, WRITER_REMOVED)
        deleted = 0
        for some in chunked(sorted(filter(None, hashes))):
            removed.record_images(session, some)
            deleted += _delete_files(session, some)
        in_part = Image.id.in_(select(Character.image_id).where(Character.writer_id == writer_id))
        shared = select(Image.sha256, FIRST_PATH).where(in_part).order_by(Image.id)
        kept = [NamedImage(*row) for row in session.execute(shared)]
        session.execute(update(Location).where(theirs).values(_FORGOTTEN | {"is_applied": True}))
        _delete_annotations(session, select(Annotation.id).where(Annotation.writer_id == writer_id))
        leftover_names.erase_writer(session, all_names)
        # A file that was overwritten while it waited has left bytes that name nobody.
        session.connection().execute(delete(OriginalChunk).where(is_orphan()))
    return WriterRemoval(deleted, kept)


def plan_withdrawal(context: Context, sources: Sequence[str]) -> Withdrawal:
    with context.database.read() as session:
        source_ids = _find_sources(session, sources)[0]
        theirs = Image.sha256.in_(_held_by(source_ids))
        doomed = select(Image.sha256, FIRST_PATH).where(Image.sha256.in_(_only_in(source_ids)))
        deleted = [NamedImage(*row) for row in session.execute(doomed.order_by(Image.id))]
        held = session.execute(select(func.count(Image.id)).where(theirs)).scalar_one()
        return Withdrawal(deleted, held - len(deleted))


def withdraw(context: Context, sources: Sequence[str]) -> int:
    """Forget sources, all that they said, and the images that no other holds. Returns how many."""
    with _removing(context) as session:
        source_ids, roots = _find_sources(session, sources)
        session.execute(delete(Watch).where(Watch.root.in_(roots)))
        hashes = session.scalars(_only_in(source_ids).distinct()).all()
        doomed = select(Image.id).where(Image.sha256.in_(_only_in(source_ids)))
        named = leftover_names.named_by(session, source_ids, doomed)
        deleted = sum(_delete_files(session, some) for some in chunked(hashes))
        _hand_over(session, source_ids)
        theirs = Location.source_id.in_(source_ids)
        _keep_corrected_boxes(session, source_ids)
        _delete_annotations(
            session, select(Annotation.id).where(Annotation.source_id.in_(source_ids))
        )
        queue.revoke(session, JobKind.INGEST, select(Location.id).where(theirs))
        session.execute(delete(Location).where(theirs))
        session.execute(delete(Source).where(Source.id.in_(source_ids)))
        leftover_names.drop_unused(session, *named)
    return deleted


@contextmanager
def _removing(context: Context) -> Iterator[Session]:
    """No worker or scan stores anything meanwhile. All that was learnt from it is learnt anew."""
    with context.database.write(alone=True) as session:
        yield session
        staleness.after_removal(session)
    _clear_traces(context)


def _clear_traces(context: Context) -> None:
    upkeep.discard_older(context, after_removal=True)
    context.database.empty_log()  # If a reader is in the way, the scrub job waits for it.


def _skip_locations(session: Session, which: ColumnElement[bool], reason: str) -> None:
    """Forget what was said there, and close their jobs."""
    ids = session.scalars(update(Location).where(which).values(_FORGOTTEN).returning(Location.id))
    queue.record(session, dict.fromkeys(ids, Outcome(JobState.SKIPPED, reason)))


def _delete_files(session: Session, hashes: Collection[str], with_entries: bool = True) -> int:
    """Whether they are images yet or not. Returns how many were.

    Entries that are left show the next re-filtering whose neighbours to judge again.
    """
    _skip_locations(session, Location.sha256.in_(hashes), REMOVED)
    image_ids = session.scalars(select(Image.id).where(Image.sha256.in_(hashes))).all()
    pages = select(Page.id).where(Page.image_id.in_(image_ids))
    queue.cancel(session, kinds_on(Subject.PAGE), pages)
    staleness.before_deletion(session, image_ids)
    if with_entries:
        delete_entries(session, select(Character.id).where(Character.image_id.in_(image_ids)))
    session.execute(delete(Image).where(Image.id.in_(image_ids)))
    session.execute(delete(Holding).where(Holding.sha256.in_(hashes)))
    originals.discard(session, hashes)
    return len(image_ids)


def _keep_corrected_boxes(session: Session, source_ids: Sequence[int]) -> None:
    """What a person said of a box that a sheet drew would go with the box."""
    other = aliased(Annotation)
    is_corrected = exists().where(
        corrections.same_target(other), other.origin == Origin.CORRECTED, other.ending.is_(None)
    )
    boxes = update(Annotation).where(
        Annotation.source_id.in_(source_ids), Annotation.field == Field.BOX, is_corrected
    )
    session.execute(boxes.values(source_id=None, location_id=None))


def _delete_annotations(session: Session, ids: Select[int]) -> None:
    corrections.reinstate(session, ids)
    gone = delete(Annotation).where(Annotation.id.in_(ids))
    rows = (
        session.connection().execute(gone.returning(Annotation.image_id, Annotation.page_id)).all()
    )
    stale = Stale(rearranged={page_id for _, page_id in rows if page_id})
    current.settle(session, {image_id for image_id, _ in rows}, stale=stale)


def _images_by(writer_id: int) -> Select[str]:
    """Those labelled as theirs, or whose main text is. A colophon does not make one so."""
    theirs = Character.writer_id == writer_id
    own = func.count().filter(theirs)
    by_parts = (
        select(Character.image_id)
        .where(Character.is_main, Character.image_id.in_(select(Character.image_id).where(theirs)))
        .group_by(Character.image_id)
        .having(own == func.count(Character.writer_id), own >= _NEARLY_ALL * func.count())
    )
    labelled = select(Label.image_id).where(Label.writer_id == writer_id)
    return select(Image.sha256).where(Image.id.in_(labelled.union(by_parts)))


def _find_sources(session: Session, sources: Sequence[str]) -> tuple[list[int], list[str]]:
    """The ids of those that have delivered anything, and the roots of all."""
    numbered = {str(id_): root for id_, root in session.execute(select(Watch.id, Watch.root))}
    numbered[UPLOADS] = UPLOADS
    roots = [
        name if name.startswith(UPLOADS) else numbered.get(name) or source_root(name)
        for name in sources
    ]
    ids = dict(session.execute(select(Source.root, Source.id).where(Source.root.in_(roots))).all())
    for name, root in zip(sources, roots, strict=True):
        if root not in ids and root not in numbered.values():
            raise UsageError(f"{shown_name(name)} was never enqueued or registered as a source.")
    return list(ids.values()), roots


def _held_by(source_ids: Sequence[int]) -> Select[str]:
    return select(Holding.sha256).where(Holding.source_id.in_(source_ids))


def _only_in(source_ids: Sequence[int]) -> Select[str]:
    other = aliased(Holding)
    elsewhere = exists().where(other.sha256 == Holding.sha256, other.source_id.not_in(source_ids))
    return _held_by(source_ids).where(~elsewhere)


def _hand_over(session: Session, source_ids: Sequence[int]) -> None:
    """A file in two sources that overlap has one location, which must outlive either."""
    heirs = session.execute(
        select(Location, Source)
        .join(Holding, Holding.sha256 == Location.sha256)
        .join(Source, Source.id == Holding.source_id)
        .where(Location.source_id.in_(source_ids), Source.id.not_in(source_ids))
    )
    for location, source in heirs.all():
        inside = location.uri.removeprefix(source.root.rstrip("/"))
        if location.uri == source.root or (
            inside.startswith(("/", "!/")) and inside != location.uri
        ):
            location.source_id = source.id
            location.path = inside.lstrip("!/") or location.uri.rpartition("/")[2]
            location.stamp, location.said, location.is_applied = "", {}, False
            location.writer_id = location.work_id = None
    session.flush()
