"""Getting queued jobs done, by whichever runner the settings choose."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

from sqlalchemy import func, select

from calliindex.errors import UnavailableError
from calliindex.jobs.pool import LocalPool
from calliindex.progress import progress
from calliindex.services.admin.jobs import JobRecord, failed_since
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.locations import ITS_JOB
from calliindex.store.models import Image, Job, Location, Page
from calliindex.vocabulary import JobState

_POLL_SECONDS = (0.05, 1)
_POLL_SECONDS_A_JOB = 0.0005  # Counting a long queue often would take time from the workers.
_SWEEP_SECONDS = 0.5
_OUTAGE_SECONDS = 120

Result = TypeVar("Result")
Tend = Callable[[int], None]
"""Takes the number of open jobs."""

log = logging.getLogger(__name__)


class Dispatcher:
    """Made before any job is queued, so that a wrong broker stops a command before it acts."""

    def __init__(self, context: Context) -> None:
        self._context = context
        with context.database.read() as session:
            self._started = queue.now(session)
            self._found_backlog = queue.has_backlog(session)
            unfinished = select(func.min(Job.requested_at)).where(
                Job.state.in_(queue.OPEN), Job.kind == JobKind.DESCRIBE
            )
            self._pages_since = session.scalar(unfinished) or self._started
        self._broker = None
        if context.settings.broker_url:
            from calliindex.jobs.broker import Broker, make_app

            self._broker = Broker(make_app(context.settings))
            self._broker.check()

    def run(self, wait: bool, is_bulk: bool = True) -> list[JobRecord]:
        """With no broker, do the jobs. With one, wake its workers, and wait if asked to.

        Returns the failures among the jobs that this command led to, apart from the files' own.
        """
        takes_over = True
        if broker := self._broker:
            takes_over = wait and (is_bulk or not self._found_backlog)
            if not wait:
                broker.wake(self._context)
            else:
                self._patiently(partial(broker.wake, self._context))
                where = " (on `calliindex worker`)"
                self._wait(lambda _: broker.wake(self._context), where, takes_over)
        else:
            with closing(LocalPool(self._context)) as pool:
                while self._wait(pool.tend):  # A job may have asked for one of an earlier kind.
                    pass
        return self._patiently(partial(self._failures, takes_over))

    def _failures(self, of_unfinished_books_too: bool) -> list[JobRecord]:
        """The command that queued an unfinished book may have been killed, and said nothing."""
        failures = failed_since(self._context, self._started)
        if of_unfinished_books_too and self._pages_since < self._started:
            earlier = failed_since(self._context, self._pages_since)
            pages = [job for job in earlier if job.kind == JobKind.DESCRIBE]
            failures = list(dict.fromkeys(pages + failures))
        return failures

    def _wait(self, tend: Tend, where: str = "", bulk_too: bool = True) -> bool:
        """Wait for the jobs queued so far and those they lead to, but not for later deliveries.

        Returns whether there were any.
        """
        waited, queued_by = False, self._patiently(self._now)
        for kind in (kind for kind in JobKind if kind.progress):
            if kind == JobKind.DESCRIBE and not bulk_too:
                bulk_too = self._patiently(partial(self._brought_a_long_book, queued_by))
            count = partial(self._count_open, kind, self._patiently(self._now), bulk_too)
            if total := self._patiently(count):
                waited = True
                self._follow(kind.progress + where, count, total, tend)
        return waited

    def _follow(self, title: str, count: Callable[[], int], total: int, tend: Tend) -> None:
        """Until `count` finds no job left."""
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        # Before the bar starts its thread, with which the pool could not fork.
        self._patiently(partial(self._sweep, tend, total))
        with progress() as advance:
            while left := self._patiently(count):
                if time.monotonic() >= next_sweep:
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                    self._patiently(partial(self._sweep, tend, left))
                advance(title, total - left, total)
                shortest, longest = _POLL_SECONDS
                time.sleep(min(longest, max(shortest, left * _POLL_SECONDS_A_JOB)))

    def _patiently(self, step: Callable[[], Result]) -> Result:
        """Sit out a server's restart, as Celery's workers do."""
        deadline, is_first = time.monotonic() + _OUTAGE_SECONDS, True
        while True:
            try:
                return step()
            except UnavailableError as error:
                if not self._broker or time.monotonic() >= deadline:
                    raise
                if is_first:
                    log.warning("%s Trying again for %d seconds.", error, _OUTAGE_SECONDS)
            is_first = False
            time.sleep(_SWEEP_SECONDS)

    def _now(self) -> float:
        with self._context.database.read() as session:
            return queue.now(session)

    def _brought_a_long_book(self, queued_by: float) -> bool:
        """Whether one of this command's few files has turned out to be bulk work."""
        long = (
            select(Job.id)
            .join(Location, ITS_JOB)
            .join(Image, Image.sha256 == Location.sha256)
            .join(Page)
            .where(Job.state.in_(JobState), ~Job.is_bulk)  # With these an index can answer.
            .where(Job.requested_at.between(self._started, queued_by))
            .where(Page.number == queue.INTERACTIVE_UP_TO + 1)
        )
        with self._context.database.read() as session:
            return bool(session.scalar(select(long.exists())))

    def _count_open(self, kind: JobKind, requested_by: float, bulk_too: bool) -> int:
        with self._context.database.read() as session:
            return queue.count_open(session, kind, requested_by, bulk_too)

    def _sweep(self, tend: Tend, left: int) -> None:
        with self._context.database.write() as session:
            queue.recover_expired(session)
        tend(left)
