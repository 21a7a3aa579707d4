"""How far the work on one source's files has got."""

from dataclasses import dataclass

from sqlalchemy import func, select

from calliindex.ordering import natural_key
from calliindex.services.admin.jobs import JobRecord, find_job
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind, Subject, kinds_on
from calliindex.store.locations import ITS_JOB, MISSING
from calliindex.store.models import Image, Job, Location, Page, Source
from calliindex.vocabulary import ALREADY_STORED, JobState

MOST_LISTED = 100
_MOST_SHOWN = 24
_FOLLOWING = [kind for kind in kinds_on(Subject.LIBRARY) if kind.progress]


@dataclass(frozen=True)
class Stored:
    image: str
    path: str


@dataclass(frozen=True)
class Progress:
    source: str
    stage: str | None
    """What is being done, or None when all is."""
    files: dict[str, int]
    """By the state of their jobs."""
    pages_waiting: int
    failures: list[JobRecord]
    """The first of those of its files, its pages, and the library's jobs that follow."""
    notes: list[JobRecord]
    """The first files that were stored with a remark, such as a label that changed."""
    images: int
    first_images: list[Stored]


def read_progress(context: Context, source_id: int) -> Progress | None:
    here = (Location.source_id == source_id) & (Location.stamp != MISSING)
    of_files = select(Job.id).join(Location, ITS_JOB).where(here)
    stored = select(Image.id).join(Location, Location.sha256 == Image.sha256).where(here)
    pages = select(Page.id).where(Page.image_id.in_(stored))
    of_pages = select(Job.id).where(Job.kind.in_(kinds_on(Subject.PAGE)), Job.subject.in_(pages))
    following = select(Job.id).where(Job.kind.in_(_FOLLOWING))
    is_open = Job.state.in_(queue.OPEN)
    is_remark = ((Job.state == JobState.DONE) & Job.reason.is_not(None)) | (
        (Job.state == JobState.SKIPPED) & Job.reason.startswith(f"{ALREADY_STORED};")
    )
    with context.database.read() as session:
        root = session.scalar(select(Source.root).filter_by(id=source_id))
        if root is None:
            return None
        by_state = of_files.with_only_columns(Job.state, func.count()).group_by(Job.state)
        files = dict.fromkeys(map(str, JobState), 0) | dict(session.execute(by_state).all())
        waiting = of_pages.where(is_open).with_only_columns(func.count(Job.subject.distinct()))
        pages_waiting = session.execute(waiting).scalar_one()
        busy: set[str] = set()
        failed: list[int] = []
        for jobs in (of_files, of_pages, following):
            busy |= {*session.scalars(jobs.where(is_open).with_only_columns(Job.kind).distinct())}
            first = jobs.where(Job.state == JobState.FAILED).order_by(Job.id).limit(MOST_LISTED)
            failed += session.scalars(first)
        remarks = of_files.where(is_remark).order_by(Job.id).limit(MOST_LISTED)
        noted = list(session.scalars(remarks))
        images = session.execute(stored.with_only_columns(func.count(Image.id.distinct())))
        path = func.min(Location.path)
        shown = stored.with_only_columns(Image.sha256, path).group_by(Image.sha256).order_by(path)
        count = images.scalar_one()
        first_images = [Stored(*row) for row in session.execute(shown.limit(_MOST_SHOWN))]
    first_images.sort(key=lambda one: natural_key(one.path))
    stage = next((kind.progress for kind in JobKind if kind in busy), None)
    failures, notes = (
        [job for id_ in ids if (job := find_job(context, id_))] for ids in (failed, noted)
    )
    return Progress(root, stage, files, pages_waiting, failures, notes, count, first_images)
