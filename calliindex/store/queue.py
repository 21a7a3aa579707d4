"""The job queue. Its whole state is in SQL; a broker only wakes workers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Double,
    Integer,
    ScalarSelect,
    Select,
    and_,
    bindparam,
    case,
    cast,
    delete,
    exists,
    func,
    literal,
    or_,
    select,
    true,
    union_all,
    update,
)
from sqlalchemy.orm import Session

from calliindex.store import tallies
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Job
from calliindex.store.sql import Now, upsert
from calliindex.store.tallies import Counted
from calliindex.vocabulary import JobState

MAX_ATTEMPTS = 5
INTERACTIVE_UP_TO = 32
"""A person who asks for no more jobs than this is taken to be waiting for them."""
PATIENCE_SECONDS = 600
"""How long a job lets earlier kinds go first, so that a steady inflow cannot starve it."""

OPEN = (JobState.PENDING, JobState.RUNNING)
_IN_TURN = (Job.is_bulk, Job.requested_at)
"""The index's order. Without one, PostgreSQL may read every file's job in hope of an early hit."""
_UNLEASED = {"worker": None, "lease_until": None, "requested_again_at": None, "is_bulk_again": None}
_HAND_BACK = (
    update(Job)
    .where(Job.state == JobState.RUNNING)
    .values(state=JobState.PENDING, attempts=Job.attempts - 1, **_UNLEASED)
)


class LeaseLostError(Exception):
    """Another worker has the job now, so this one's results must not be stored."""


@dataclass(frozen=True)
class Outcome:
    state: JobState = JobState.DONE
    reason: str | None = None


DEFERRED = Outcome(JobState.PENDING)
"""For a job that its batch did not get to."""


def set_bulk(session: Session, is_bulk: bool) -> None:
    """Choose the priority of the jobs that this transaction requests. Bulk is the default."""
    session.info["is_bulk"] = is_bulk


def has_job(kind: JobKind, subject: Any, *states: JobState) -> ColumnElement[bool]:
    found = exists().where(Job.kind == kind, Job.subject == subject)
    return found.where(Job.state.in_(states)) if states else found


def request(session: Session, kind: JobKind, subjects: Iterable[int] | Select[int] = (0,)) -> None:
    """Make sure that each job runs after this transaction. Many requests make one run.

    Subjects given as a query with a WHERE clause never leave the database, so may be millions.
    This locks the jobs' rows. To avoid deadlock, ask for jobs on images before library-wide ones.
    """
    rows = [] if isinstance(subjects, Select) else [{"subject": n} for n in sorted(set(subjects))]
    if not (rows or isinstance(subjects, Select)):
        return
    is_bulk = session.info.get("is_bulk", True)
    values = {
        "kind": literal(kind.value),
        "state": literal(JobState.PENDING.value),
        "is_bulk": literal(is_bulk),
        "requested_at": Now(),
        "last_requested_at": Now(),
    }
    running = Job.state == JobState.RUNNING
    is_open = or_(running, Job.state == JobState.PENDING)
    # Updating even a pending row locks it, so no worker starts before our changes are visible.
    statement = upsert(session, Job).on_conflict_do_update(
        index_elements=["kind", "subject"],
        set_={
            "state": case((running, Job.state), else_=JobState.PENDING.value),
            "reason": case((is_open, Job.reason)),
            "is_bulk": is_bulk and case((is_open, Job.is_bulk), else_=True),
            "last_requested_at": Now(),
            "attempts": case((is_open, Job.attempts), else_=0),
            "requested_at": case((is_open, Job.requested_at), else_=Now()),
            "requested_again_at": case((running, func.coalesce(Job.requested_again_at, Now()))),
            "is_bulk_again": case((running, is_bulk and func.coalesce(Job.is_bulk_again, True))),
        },
    )
    if isinstance(subjects, Select):
        query = subjects.order_by(*subjects.selected_columns).add_columns(*values.values())
        session.execute(statement.from_select(["subject", *values], query))
    else:
        session.execute(statement.values(values), rows)


def request_next(session: Session, running: JobKind, following: JobKind) -> None:
    """From one library-wide job, ask for a later one. Both rows are locked, in the usual order."""
    session.execute(select(Job.id).filter_by(kind=running.value, subject=0).with_for_update())
    request(session, following)


def record(session: Session, outcomes: Mapping[int, Outcome]) -> None:
    """Account for files, by location, that need no worker."""
    if not outcomes:
        return
    statement = upsert(session, Job).values(kind=JobKind.INGEST, requested_at=Now())
    new = statement.excluded
    session.execute(
        statement.on_conflict_do_update(
            index_elements=["kind", "subject"],
            set_={"state": new.state, "reason": new.reason, **_UNLEASED},
        ),
        [
            {"subject": subject, "state": outcome.state, "reason": outcome.reason}
            for subject, outcome in sorted(outcomes.items())
        ],
    )


def cancel(
    session: Session, kinds: Sequence[JobKind], subjects: Sequence[int] | Select[int]
) -> None:
    """Drop the jobs of subjects that are gone. Running ones find that out for themselves."""
    session.execute(
        delete(Job).where(
            Job.kind.in_(kinds), Job.subject.in_(subjects), Job.state != JobState.RUNNING
        )
    )


def revoke(session: Session, kind: JobKind, subjects: Select[int]) -> None:
    """Drop jobs even if they are running. Their workers then store nothing."""
    session.execute(delete(Job).where(Job.kind == kind, Job.subject.in_(subjects)))


def claim(session: Session, kind: JobKind, worker: str, limit: int, lease: float) -> list[int]:
    """Lease a batch of jobs and return their subjects."""
    jobs = session.execute(
        select(Job.id, Job.subject, Job.attempts, Job.is_bulk)
        .where(_ready(kind))
        .order_by(*_IN_TURN)
        .limit(limit)
        .with_for_update(skip_locked=True, of=Job)
    ).all()
    jobs = [job for job in jobs if job.is_bulk == jobs[0].is_bulk]
    # A job from a batch that crashed goes alone, so that only the culprit is given up.
    jobs = [job for job in jobs if job.attempts][:1] or jobs
    if jobs:
        session.execute(
            update(Job)
            .where(Job.id.in_([job.id for job in jobs]))
            .values(
                state=JobState.RUNNING,
                reason=None,
                worker=worker,
                lease_until=Now() + lease,
                attempts=Job.attempts + 1,
            )
        )
    return [job.subject for job in jobs]


def require_lease(session: Session, worker: str, jobs: int) -> None:
    if session.scalar(select(func.count()).where(_held_by(worker))) != jobs:
        raise LeaseLostError


def holds_bulk(session: Session, worker: str) -> bool:
    return bool(session.scalar(select(exists().where(_held_by(worker), Job.is_bulk))))


def seconds_since_request(session: Session, kind: JobKind) -> float | None:
    """For a job on the whole library, how long ago it was last asked for."""
    pending = (Job.kind == kind) & (Job.subject == 0) & (Job.state == JobState.PENDING)
    return session.scalar(select(Now() - Job.last_requested_at).where(pending))


def renew(session: Session, worker: str, lease: float) -> int:
    """Returns how many leases were renewed."""
    # Rows that are locked are being finished; waiting for them could deadlock.
    mine = select(Job.id).where(_held_by(worker)).with_for_update(skip_locked=True)
    renewal = update(Job).where(Job.id.in_(mine)).values(lease_until=Now() + lease)
    return session.connection().execute(renewal).rowcount


def finish(
    session: Session, worker: str, subjects: Sequence[int], outcomes: Mapping[int, Outcome]
) -> None:
    """Close the worker's jobs, in the transaction that stores their results."""
    jobs = session.scalars(
        select(Job).where(_held_by(worker)).order_by(Job.subject).with_for_update()
    ).all()
    if [job.subject for job in jobs] != sorted(subjects):
        raise LeaseLostError
    finished = []
    for job in jobs:
        outcome = outcomes.get(job.subject, Outcome())
        if job.requested_again_at is not None:
            job.state, job.requested_at, job.attempts = JobState.PENDING, job.requested_again_at, 0
            job.is_bulk = job.is_bulk_again is not False
        elif outcome == DEFERRED:
            job.state, job.attempts = JobState.PENDING, job.attempts - 1
        elif job.kind == JobKind.INGEST or outcome.state == JobState.FAILED:
            job.state, job.reason = outcome.state, outcome.reason
        else:
            finished.append(job.id)
            continue
        job.worker = job.lease_until = job.requested_again_at = job.is_bulk_again = None
    session.execute(delete(Job).where(Job.id.in_(finished)))


def release(session: Session, worker: str, cause: str | None = None) -> None:
    """Hand back jobs that were interrupted through no fault of their own."""
    session.execute(_HAND_BACK.where(Job.worker == worker).values(reason=cause))


def release_all(session: Session) -> None:
    """For a copy of the database, which no worker knows of."""
    session.execute(_HAND_BACK)


def abandon(session: Session, worker: str, cause: str) -> int:
    """Count a failed attempt at the worker's jobs. Returns how many it held."""
    return _take_back(session, _held_by(worker), cause)


def recover_expired(session: Session) -> int:
    """Take back the jobs of workers that have fallen silent."""
    expired = and_(Job.state == JobState.RUNNING, Job.lease_until < Now())
    # Rows that are locked are being finished; waiting for them could deadlock.
    free = select(Job.id).where(expired).with_for_update(skip_locked=True)
    return _take_back(session, Job.id.in_(free), "its worker stopped answering")


def count_ready(session: Session, kind: JobKind, at_most: int) -> int:
    if kind.after and session.scalar(_first_pending(kind)) is None:
        return 0  # Idle workers ask often, and this is far quicker to plan.
    return session.execute(_counting_ready(kind), {"at_most": at_most}).scalar_one()


def kinds_pending(session: Session) -> list[JobKind]:
    """One quick look, for an idle worker. Some of them may be waiting their turn."""
    firsts = session.execute(_first_pending(*JobKind)).one()
    return [kind for kind, first in zip(JobKind, firsts, strict=True) if first is not None]


def count_open(session: Session, kind: JobKind, requested_by: float, bulk_too: bool = True) -> int:
    query = select(func.count()).where(
        Job.state.in_(OPEN), Job.kind == kind, Job.requested_at <= requested_by
    )
    return session.execute(query if bulk_too else query.where(~Job.is_bulk)).scalar_one()


def count_all_open(session: Session, at_most: int) -> int:
    jobs = select(Job.id).where(Job.state.in_(OPEN)).order_by(Job.state, Job.kind, *_IN_TURN)
    first = jobs.limit(at_most).subquery()
    return session.execute(select(func.count()).select_from(first)).scalar_one()


def has_backlog(session: Session) -> bool:
    firsts = (_first(Job.id, JobState.PENDING, kind, Job.is_bulk == true()) for kind in JobKind)
    return session.scalar(select(func.coalesce(*firsts))) is not None


def count_by_kind(session: Session) -> dict[str, Counter[str]]:
    """For each kind, its jobs by state."""
    counts: dict[str, Counter[str]] = {kind.value: Counter() for kind in JobKind}
    for key, count in tallies.read(session, Counted.JOBS).items():
        kind, state = key.split()
        counts.setdefault(kind, Counter())[state] = count
    return counts


def count_by_state(session: Session) -> dict[str, int]:
    kinds = count_by_kind(session).values()
    return {state.value: sum(counts[state] for counts in kinds) for state in JobState}


def oldest_request(session: Session, kind: JobKind) -> float | None:
    """When the open job that has waited longest was asked for."""
    firsts = [
        _first(Job.requested_at, state, kind, Job.is_bulk == is_bulk)
        for state in OPEN
        for is_bulk in (False, True)
    ]
    times = session.execute(select(*firsts)).one()
    return min((time for time in times if time is not None), default=None)


def now(session: Session) -> float:
    return session.execute(select(Now())).scalar_one()


def _first(
    column: Any, state: JobState, kind: str, *which: ColumnElement[bool]
) -> ScalarSelect[Any]:
    """One step into the index, however many jobs there are."""
    jobs = select(column).where(Job.state == state, Job.kind == kind, *which)
    return jobs.order_by(*_IN_TURN).limit(1).correlate(None).scalar_subquery()


@cache
def _first_pending(*kinds: JobKind) -> Select[*tuple[Any, ...]]:
    return select(*(_first(Job.id, JobState.PENDING, kind) for kind in kinds))


@cache
def _counting_ready(kind: JobKind) -> Select[int]:
    ready = select(Job.id).where(_ready(kind)).order_by(*_IN_TURN).limit(bindparam("at_most"))
    return select(func.count()).select_from(ready.subquery())


@cache
def _ready(kind: JobKind) -> ColumnElement[bool]:
    pending = and_(Job.state == JobState.PENDING, Job.kind == kind)
    if not kind.after:
        return pending
    firsts = (_first(Job.is_bulk, state, other) for other in kind.after for state in OPEN)
    ahead = union_all(*(select(first.label("is_bulk")) for first in firsts)).subquery()
    # It waits for those that are as urgent as itself: 0 if a person is waiting, 1 if bulk.
    most_urgent = select(func.min(cast(ahead.c.is_bulk, Integer))).scalar_subquery()
    its_turn = cast(Job.is_bulk, Integer) < func.coalesce(most_urgent, 2)
    patience = bindparam(None, callable_=lambda: PATIENCE_SECONDS, type_=Double)
    return and_(pending, or_(its_turn, Job.requested_at < Now() - patience))


def _held_by(worker: str) -> ColumnElement[bool]:
    return and_(Job.state == JobState.RUNNING, Job.worker == worker)


def _take_back(session: Session, which: ColumnElement[bool], cause: str) -> int:
    spent = Job.attempts >= MAX_ATTEMPTS
    values: dict[str, Any] = {
        "state": case((spent, JobState.FAILED.value), else_=JobState.PENDING.value),
        "reason": case((spent, f"given up after {MAX_ATTEMPTS} attempts: {cause}")),
    }
    taken = session.scalars(
        update(Job).where(which).values(**values, **_UNLEASED).returning(Job.id),
        execution_options={"synchronize_session": False},
    )
    return len(taken.all())
