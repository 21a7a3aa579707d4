"""Checks that the tables agree with each other. Their repairs queue the ordinary jobs."""

from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import Select, exists, func, or_, select, update
from sqlalchemy.orm import Session

from calliindex.services.admin.check.faults import Fault, in_transaction, is_busy
from calliindex.services.annotations import current
from calliindex.services.context import Context
from calliindex.services.pipeline.models import (
    HAND,
    TRAITS,
    embedding_version,
    feature_version,
    glyph_model,
    sift_model,
)
from calliindex.services.pipeline.staleness import Stale
from calliindex.store import changes, originals, queue
from calliindex.store.changes import Consumer
from calliindex.store.features import by_model
from calliindex.store.images import hold_present
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import (
    Character,
    Image,
    ImagePrediction,
    Job,
    Label,
    LibraryEntry,
    Location,
    OriginalChunk,
    Page,
)
from calliindex.store.queue import Outcome
from calliindex.store.sql import Now, upsert
from calliindex.vocabulary import JobState

_IMAGES = select(Image.id, Image.sha256)
_PAGES = select(Page.id, Image.sha256).join(Image)
_LOCATIONS = select(Location.id, Location.uri)
_HAS_BYTES = exists().where(OriginalChunk.sha256 == Location.sha256)


def expired_leases(context: Context) -> Iterator[Fault]:
    expired = select(Job.id, Job.kind).where(Job.state == JobState.RUNNING, Job.lease_until < Now())
    with context.database.read() as session:
        jobs = session.execute(expired).all()
    for job_id, kind in jobs:
        mend = in_transaction(context, queue.recover_expired)
        yield Fault("job", f"{kind} job {job_id}", "its worker stopped answering", mend)


def locations_without_jobs(context: Context) -> Iterator[Fault]:
    query = _LOCATIONS.where(~queue.has_job(JobKind.INGEST, Location.id))
    return _each(context, query, "location", "it has no job", _ingest_again)


def files_without_images(context: Context) -> Iterator[Fault]:
    query = _LOCATIONS.where(
        queue.has_job(JobKind.INGEST, Location.id, JobState.DONE),
        ~exists().where(Image.sha256 == Location.sha256),
    )
    return _each(context, query, "location", "its image is missing", _ingest_again)


def images_without_labels(context: Context) -> Iterator[Fault]:
    query = _IMAGES.where(~exists().where(Label.image_id == Image.id))
    problem = "its labels are missing"
    return _each(context, query, "image", problem, _label_again)


def images_without_pages(context: Context) -> Iterator[Fault]:
    query = _IMAGES.where(~exists().where(Page.image_id == Image.id))
    return _each(context, query, "image", "its pages are missing", partial(_add_pages, context))


def incomplete_descriptions(context: Context) -> Iterator[Fault]:
    characters = exists().where(Character.page_id == Page.id)
    settings = context.settings
    names = (embedding_version(), sift_model(settings), glyph_model("gabor"), glyph_model("gist"))
    unencoded, *others = (~exists().where(by_model(name)).correlate(Character) for name in names)
    lacks_some = unencoded | (Character.is_example & or_(*others))
    query = _PAGES.where(
        or_(
            Page.found_by.is_(None) | Page.encoded_by.is_(None),
            Page.embedding.is_not(None) & ~characters,
            (Page.encoded_by == feature_version(settings))
            & characters.where(Character.is_encoded, lacks_some),
        ),
        ~queue.has_job(JobKind.DESCRIBE, Page.id),  # A failed one is reported as such.
    )
    return _each(context, query, "image", "characters or features are missing", _describe_again)


def missing_samples(context: Context) -> Iterator[Fault]:
    written = exists().where(Character.page_id == Page.id, Character.writer_id.is_not(None))
    query = _PAGES.where(
        written,
        ~written.where(by_model(HAND))
        | (Page.encoded_by == feature_version(context.settings)) & ~written.where(by_model(TRAITS)),
        ~queue.has_job(JobKind.ENROL, Page.id),  # A failed one: the page has no writing.
    )
    return _each(context, query, "image", "it has a writer but is not enrolled", _enrol_again)


def missing_predictions(context: Context) -> Iterator[Fault]:
    with context.database.read() as session:
        if is_busy(session, JobKind.CLASSIFY, JobKind.DESCRIBE):
            return iter(())
    query = _IMAGES.join(Label).where(
        Label.style.is_(None),
        exists().where(Page.image_id == Image.id, Page.found_by.is_not(None)),
        ~exists().where(ImagePrediction.image_id == Image.id),
    )
    return _each(context, query, "image", "it has neither a style nor a prediction", _predict_again)


def library_entries(context: Context) -> Iterator[Fault]:
    with context.database.read() as session:
        if is_busy(session, JobKind.REFILTER, JobKind.DESCRIBE):
            return
        labelled = select(Character.id, Character.style).where(Character.is_example)
        entries = select(LibraryEntry.character_id, LibraryEntry.style)
        differences = {
            "labelled character(s) are missing or under another style": labelled.except_(entries),
            "character(s) are under a style that no label gives": entries.except_(labelled),
        }
        counts = {
            problem: session.scalar(select(func.count()).select_from(query.subquery()))
            for problem, query in differences.items()
        }
    for problem, count in counts.items():
        if count:
            mend = in_transaction(context, _sift_again)
            yield Fault("library", "entries", f"{count} {problem}", mend)


def _each(
    context: Context,
    query: Select[int, str],
    part: str,
    problem: str,
    mend: Callable[[Session, int], None],
) -> Iterator[Fault]:
    with context.database.read() as session:
        rows = session.execute(query).all()
    return (Fault(part, name, problem, in_transaction(context, mend, id_)) for id_, name in rows)


def _enrol_again(session: Session, page_id: int) -> None:
    Stale(unenrolled={page_id}).queue(session)


def _predict_again(session: Session, image_id: int) -> None:
    Stale(predictions={image_id}).queue(session)


def _ingest_again(session: Session, location_id: int) -> None:
    this = Location.id == location_id
    is_lost = ~exists().where(Image.sha256 == Location.sha256)
    session.execute(update(Location).where(this, is_lost).values(is_applied=False))
    if session.scalar(select(Location.id).where(this, _HAS_BYTES).with_for_update()):
        queue.request(session, JobKind.INGEST, [location_id])
    else:
        lost = Outcome(JobState.FAILED, "its record was lost; run `calliindex jobs retry`")
        queue.record(session, {location_id: lost})


def _label_again(session: Session, image_id: int) -> None:
    if hold_present(session, [image_id]):
        session.execute(upsert(session, Label).values(image_id=image_id).on_conflict_do_nothing())
        current.settle(session, [image_id])


def _describe_again(session: Session, page_id: int) -> None:
    session.execute(update(Page).where(Page.id == page_id).values(found_by=None))
    Stale(undescribed={page_id}).queue(session)


def _add_pages(context: Context, session: Session, image_id: int) -> None:
    from calliindex.services.pipeline.pages import count_pages

    image = session.get(Image, image_id) if current.lock_labels(session, [image_id]) else None
    if image and not session.scalar(select(exists().where(Page.image_id == image_id))):
        numbers = range(1, count_pages(originals.get(session, image.sha256), context.settings) + 1)
        pages = [Page(image_id=image_id, number=n, width=0, height=0, is_cut=True) for n in numbers]
        session.add_all(pages)
        session.flush()
        Stale(undescribed={page.id for page in pages}).queue(session)


def _sift_again(session: Session) -> None:
    changes.record(session, Consumer.SIFT, select(Character.id).where(Character.is_example))
    changes.record(session, Consumer.SIFT, select(LibraryEntry.character_id))
    queue.request(session, JobKind.REFILTER)
