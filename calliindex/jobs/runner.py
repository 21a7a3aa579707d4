"""Running one batch of jobs. Celery and the local pool both call this."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from calliindex.errors import UnavailableError, explain, is_out_of_memory
from calliindex.jobs.bodies import body_of
from calliindex.services.context import Context
from calliindex.store import queue, schema
from calliindex.store.job_kinds import JobKind, Subject
from calliindex.vocabulary import JobState

_RENEW_AGAIN_SECONDS = 0.25
_HAND_BACK_TRIES = 40
_HAND_BACK_PAUSE = 0.5

log = logging.getLogger(__name__)


def batch_size(kind: JobKind, ready: int, workers: int) -> int:
    """The last few jobs are shared out, since each may be a whole book."""
    return min(kind.batch, math.ceil(ready / workers))


def run_batch(context: Context, kind: JobKind, worker: str) -> bool:
    """Claim, do and close a batch. Returns whether there was one."""
    database, settings = context.database, context.settings
    with database.read() as session:
        ready = queue.count_ready(session, kind, kind.batch * settings.workers)
    if not ready:
        return False
    body = body_of(kind)
    with database.write() as session:
        schema.require_unchanged(session.connection())
        size = batch_size(kind, ready, settings.workers)
        subjects = queue.claim(session, kind, worker, size, settings.lease_seconds)
        # What follows from a person's few files is theirs too; a library-wide job's is not.
        is_bulk = kind.subject not in (Subject.LOCATION, Subject.PAGE) or queue.holds_bulk(
            session, worker
        )
    if not subjects:
        return False
    start = time.monotonic()
    try:
        with _heartbeat(context, worker, len(subjects)):
            result = body.prepare(context, subjects)
            with database.write() as session:
                # Even a transaction that is rolled back can leave a removed image in SQLite's log.
                queue.require_lease(session, worker, len(subjects))
                queue.set_bulk(session, is_bulk)
                outcomes = body.save(session, result)
                queue.finish(session, worker, subjects, outcomes)
        _log_batch(kind, len(subjects), outcomes, time.monotonic() - start)
    except queue.LeaseLostError:
        with database.write() as session:
            queue.release(session, worker)
    except (UnavailableError, OSError) as error:
        _hand_back(context, worker, explain(error))
        raise
    except Exception as error:
        log.exception("A batch of %s jobs failed", kind)
        with database.write() as session:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            queue.abandon(session, worker, explain(error) if is_out_of_memory(error) else cause)
    if kind.subject == Subject.LIBRARY:
        from calliindex.services.indexes.upkeep import tidy_index_files  # Heavy, like the bodies.

        tidy_index_files(context)
    return True


def run_until_idle(context: Context, as_long_as: Callable[[], bool] = lambda: True) -> None:
    """Do every ready job in this process. The condition is asked before each batch."""
    worker = secrets.token_hex(8)
    try:
        while as_long_as() and any(run_batch(context, kind, worker) for kind in JobKind):
            pass
    except KeyboardInterrupt:
        _hand_back(context, worker, "it was interrupted")
        raise


def _hand_back(context: Context, worker: str, cause: str) -> None:
    """Wait out a server's restart, so that it costs the jobs neither a lease nor an attempt."""
    for _ in range(1 if context.database.file else _HAND_BACK_TRIES):
        with suppress(UnavailableError):
            with context.database.write() as session:
                queue.release(session, worker, cause)
            return
        time.sleep(_HAND_BACK_PAUSE)


def _log_batch(
    kind: JobKind, jobs: int, outcomes: dict[int, queue.Outcome], seconds: float
) -> None:
    for subject, outcome in outcomes.items():
        if outcome.state == JobState.FAILED:
            log.warning(
                "job failed", extra={"kind": kind, "subject": subject, "reason": outcome.reason}
            )
    jobs -= list(outcomes.values()).count(queue.DEFERRED)
    log.info("batch done", extra={"kind": kind, "jobs": jobs, "seconds": round(seconds, 3)})


@contextmanager
def _heartbeat(context: Context, worker: str, jobs: int) -> Iterator[None]:
    """Renew the worker's leases, so that they can be short however long the work is."""
    lease = context.settings.lease_seconds
    finished = threading.Event()

    def beat() -> None:
        renewed = jobs
        # Each request for a running job locks its row for a moment, and the renewal passes it by.
        while not finished.wait(lease / 3 if renewed == jobs else _RENEW_AGAIN_SECONDS):
            renewed = 0
            with suppress(UnavailableError), context.database.write() as session:
                renewed = queue.renew(session, worker, lease)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
