"""Trying failed jobs again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, select

from calliindex.errors import UsageError
from calliindex.services.admin.jobs import find_job
from calliindex.services.context import Context
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.uploads import UPLOADS
from calliindex.services.intake.walk import Visit, take_in
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.locations import ITS_JOB, MISSING
from calliindex.store.models import Image, Job, Location, OriginalChunk, Page, Source
from calliindex.store.sql import chunked
from calliindex.vocabulary import JobState


@dataclass(frozen=True)
class Retried:
    receipt: Receipt
    queued: int
    stuck: list[tuple[str, str]]
    """The name and cause of each job that could not be queued."""


def retry(context: Context, job_ids: Sequence[int] = ()) -> Retried:
    """Queue failed jobs again: these, or all. Files are read anew, as they may have been mended."""
    failed = Job.state == JobState.FAILED
    if job_ids:
        failed &= Job.id.in_(job_ids)
    with context.database.read() as session:
        chosen = session.scalars(select(Job.id).where(failed)).all()
    receipt = _read_again(context, failed)
    receipt.problems += [
        (f"job {id_}", "not a failed job") for id_ in sorted({*job_ids} - {*chosen})
    ]

    reread, lost = set(receipt.changed), {}
    is_staged = exists().where(OriginalChunk.sha256 == Location.sha256)
    with context.database.write() as session:
        rest = select(Job, is_staged, Location.uri).outerjoin(Location, ITS_JOB).where(failed)
        for job, staged, uri in session.execute(rest).all():
            if job.kind != JobKind.INGEST:
                queue.request(session, JobKind(job.kind), [job.subject])
            elif job.subject not in reread:
                receipt.changed.append(job.subject)
                if staged:  # Its source is gone, but its bytes are here.
                    queue.request(session, JobKind.INGEST, [job.subject])
                else:
                    lost[job.id] = _why_lost(uri)
                    receipt.notes.append((uri, lost[job.id]))
        states = [
            row
            for ids in chunked(chosen)
            for row in session.execute(select(Job.id, Job.state).where(Job.id.in_(ids)))
        ]
    idle = (find_job(context, id_) for id_, state in states if state in _SETTLED)
    stuck = [(job.name, lost.get(job.id) or str(job.reason)) for job in idle if job]
    return Retried(receipt, len(chosen) - len(stuck), stuck)


_SETTLED = (JobState.FAILED, JobState.SKIPPED)


def _read_again(context: Context, failed: ColumnElement[bool]) -> Receipt:
    """The files that failed, and those of images whose enrolment did, for their sheets."""
    files = select(Location.uri, Source).join(Source).where(~Source.root.startswith(UPLOADS))
    unenrolled = select(Page.image_id).where(
        Page.id.in_(select(Job.subject).where(failed, Job.kind == JobKind.ENROL))
    )
    of_images = files.join(Image, Image.sha256 == Location.sha256).where(Location.stamp != MISSING)
    uris: dict[str, set[str]] = defaultdict(set)
    options = {}
    with context.database.read() as session:
        for query in (
            files.join(Job, ITS_JOB).where(failed),
            of_images.where(Image.id.in_(unenrolled)),
        ):
            for uri, source in session.execute(query):
                uris[source.root].add(uri)
                options[source.root] = Options(**source.options)
    receipt = Receipt()
    for root in uris:
        try:
            receipt.include(take_in(context, [root], options[root], uris[root], Visit.RETRY))
        except UsageError as error:  # Its sheet has gone, which should not stop other sources.
            receipt.problems.append((root, str(error)))
    return receipt


def _why_lost(uri: str) -> str:
    if uri.startswith(UPLOADS):
        return "nothing was queued, as its bytes were not kept; upload it again"
    return "nothing was queued, as it can no longer be read at its source"
