"""What became of each job, and trying failed ones again."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import exists, func, select
from sqlalchemy.orm import aliased

from calliindex.errors import UsageError
from calliindex.services.context import Context
from calliindex.services.delivery import Options, Receipt
from calliindex.services.intake import take_in
from calliindex.services.uploads import UPLOADS
from calliindex.store import queue
from calliindex.store.locations import ITS_JOB
from calliindex.store.models import ON_IMAGES, Image, Job, JobKind, Location, OriginalChunk, Source
from calliindex.store.sql import chunked
from calliindex.vocabulary import JobState


@dataclass(frozen=True)
class JobRecord:
    id: int
    kind: str
    state: str
    path: str | None
    uri: str | None
    reason: str | None
    attempts: int

    @property
    def name(self) -> str:
        return self.uri or f"{self.kind} job {self.id}"


_other = aliased(Location)
_URI_OF_IMAGE = (
    select(func.min(_other.uri))
    .join(Image, Image.sha256 == _other.sha256)
    .where(Image.id == Job.subject, Job.kind.in_(ON_IMAGES))
    .scalar_subquery()
)
_URI = func.coalesce(Location.uri, _URI_OF_IMAGE)
_RECORDS = (
    select(Job.id, Job.kind, Job.state, Location.path, _URI, Job.reason, Job.attempts)
    .outerjoin(Location, ITS_JOB)
    .order_by(Job.id)
)


def list_jobs(
    context: Context, state: JobState | None = None, after_id: int = 0
) -> Generator[JobRecord, None, None]:
    query = _RECORDS.where(Job.id > after_id)
    query = query.where(Job.state == state) if state else query
    with context.database.read() as session:
        for row in session.execute(query.execution_options(yield_per=1000)):
            yield JobRecord(*row)


def find_job(context: Context, job_id: int) -> JobRecord | None:
    with context.database.read() as session:
        row = session.execute(_RECORDS.where(Job.id == job_id)).first()
    return JobRecord(*row) if row else None


def jobs_of(context: Context, receipt: Receipt) -> Iterator[JobRecord]:
    """The jobs of a delivery's files."""
    with context.database.read() as session:
        for ids in chunked(sorted(set(receipt.changed))):
            rows = session.execute(_RECORDS.where(Job.kind == JobKind.INGEST, Job.subject.in_(ids)))
            yield from (JobRecord(*row) for row in rows)


def failed_since(context: Context, time: float) -> list[JobRecord]:
    query = _RECORDS.where(
        Job.state == JobState.FAILED, Job.kind != JobKind.INGEST, Job.requested_at >= time
    )
    with context.database.read() as session:
        return [JobRecord(*row) for row in session.execute(query)]


def retry(context: Context, job_ids: Sequence[int] = ()) -> Receipt:
    """Queue failed jobs again: these, or all. Files are read anew, as they may have been mended."""
    failed = Job.state == JobState.FAILED
    if job_ids:
        failed &= Job.id.in_(job_ids)
    uris: dict[str, set[str]] = defaultdict(set)
    options = {}
    with context.database.read() as session:
        unknown = set(job_ids) - set(session.scalars(select(Job.id).where(failed)))
        files = select(Location.uri, Source).join(Source).join(Job, ITS_JOB).where(failed)
        for uri, source in session.execute(files.where(Source.root != UPLOADS)):
            uris[source.root].add(uri)
            options[source.root] = Options(**source.options)

    receipt = Receipt(problems=[(f"job {id_}", "not a failed job") for id_ in sorted(unknown)])
    for root in uris:
        try:
            reread = take_in(context, [root], options[root], only=uris[root])
        except UsageError as error:  # Its sheet has gone, which should not stop other sources.
            reread = Receipt(problems=[(root, str(error))])
        receipt.include(reread)

    reread_ids = set(receipt.changed)
    is_staged = exists().where(OriginalChunk.sha256 == Location.sha256)
    with context.database.write() as session:
        rest = select(Job.kind, Job.subject, is_staged).outerjoin(Location, ITS_JOB).where(failed)
        for kind, subject, staged in session.execute(rest).all():
            if kind != JobKind.INGEST:
                queue.request(session, JobKind(kind), [subject])
            elif subject not in reread_ids:
                receipt.changed.append(subject)
                if staged:  # Its source is gone, but its bytes are here.
                    queue.request(session, JobKind.INGEST, [subject])
    return receipt
