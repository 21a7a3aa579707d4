"""Getting queued jobs done, by whichever runner the settings choose."""

import time
from collections.abc import Callable
from contextlib import closing

from calliindex.jobs.pool import LocalPool
from calliindex.progress import progress
from calliindex.services.accounts import JobRecord, failed_since
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.models import JobKind

_TITLES = {
    JobKind.INGEST: "Describing files",
    JobKind.REFILTER: "Filtering and indexing",
    JobKind.REDESCRIBE: "Describing images anew",
    JobKind.ENROL: "Enrolling",
    JobKind.FIT_WRITERS: "Learning the hands",
    JobKind.INDEX_SIMILAR: "Indexing the hands",
    JobKind.CLASSIFY: "Classifying",
}
_POLL_SECONDS = 0.1
_SWEEP_SECONDS = 0.5
_LONG_QUEUE = 500  # Counting one often would take time from the workers.


class Dispatcher:
    """Made before any job is queued, so that a wrong broker stops a command before it acts."""

    def __init__(self, context: Context) -> None:
        self._context = context
        with context.database.read() as session:
            self._started = queue.now(session)
            self._found_backlog = queue.has_backlog(session)
        self._broker = None
        if context.settings.broker_url:
            from calliindex.jobs.broker import Broker, make_app

            self._broker = Broker(make_app(context.settings))
            self._broker.check()

    def run(self, wait: bool, is_bulk: bool = True) -> list[JobRecord]:
        """With no broker, do the jobs. With one, wake its workers, and wait if asked to.

        Returns the failures among the jobs that this command led to, apart from the files' own.
        """
        if broker := self._broker:
            broker.wake(self._context)
            if wait:
                where, bulk_too = " (on `calliindex worker`)", is_bulk or not self._found_backlog
                self._wait(lambda *_: broker.wake(self._context), where, bulk_too)
        else:
            with closing(LocalPool(self._context)) as pool:
                while self._wait(pool.tend):  # A job may have asked for one of an earlier kind.
                    pass
        return failed_since(self._context, self._started)

    def _wait(
        self, tend: Callable[[JobKind, int], None], where: str = "", bulk_too: bool = True
    ) -> bool:
        """Wait for the jobs queued so far and those they lead to, but not for later deliveries.

        Returns whether there were any.
        """
        waited = False
        database = self._context.database
        with progress() as advance:
            for kind in filter(_TITLES.__contains__, JobKind):
                with database.read() as session:
                    start = queue.now(session)
                    total = left = queue.count_open(session, kind, start, bulk_too)
                waited |= total > 0
                next_sweep = 0.0
                while left:
                    if time.monotonic() >= next_sweep:
                        next_sweep = time.monotonic() + _SWEEP_SECONDS
                        with database.write() as session:
                            queue.recover_expired(session)
                        tend(kind, left)
                    advance(_TITLES[kind] + where, total - left, total)
                    time.sleep(_POLL_SECONDS if left < _LONG_QUEUE else _SWEEP_SECONDS * 2)
                    with database.read() as session:
                        left = queue.count_open(session, kind, start, bulk_too)
        return waited
