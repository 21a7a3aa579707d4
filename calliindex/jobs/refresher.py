"""Keeping a long-running process's index files current, so that no question waits for them.

The worker that makes a version builds its files only on its own host.
"""

import logging
import threading
from contextlib import suppress

from sqlalchemy import select

from calliindex.errors import CalliindexError, EmptyLibraryError, explain
from calliindex.search.keyed import KeyedIndex
from calliindex.services.context import Context
from calliindex.services.indexes import fit_writers, upkeep
from calliindex.services.indexes.index_similar import HandFiles, open_hands
from calliindex.services.indexes.sift.library import open_library
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Version
from calliindex.store.versions import Derived

_LOOK_SECONDS = 2
_RETRY_SECONDS = 30
_CLOSING_SECONDS = 5

log = logging.getLogger(__name__)


class IndexRefresher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._writers_token: str | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="indexes", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A long build is abandoned, and the next one deletes its draft."""
        self._closed.set()
        self._thread.join(_CLOSING_SECONDS)

    def refresh(self) -> None:
        context = self._context
        with context.database.read() as session:
            writers = session.get(Version, Derived.WRITERS)
        # First, since the last model is what the next is made from.
        if writers and writers.token != self._writers_token and fit_writers.is_settled(context):
            fit_writers.prepare(context)
            self._writers_token = writers.token
        upkeep.tidy_index_files(context)
        indexes = []
        with context.database.read() as session, suppress(EmptyLibraryError):
            is_queued = session.scalar(select(queue.has_job(JobKind.COMPACT, 0, *queue.OPEN)))
            if library := open_library(session, context.settings):
                indexes.append(library.points)
            indexes += [open_hands(context, session, level) for level in HandFiles.history.indexes]
        # The job compacts only its own host's files.
        if not is_queued and any(
            isinstance(i, KeyedIndex) and i.needs_compaction() for i in indexes
        ):
            upkeep.prepare(context)

    def _run(self) -> None:
        while not self._closed.is_set():
            pause = _RETRY_SECONDS
            try:
                self.refresh()
                pause = _LOOK_SECONDS
            except (CalliindexError, OSError) as error:
                log.warning("%s", explain(error))
            except Exception:
                log.exception("Refreshing the index files failed")
            self._closed.wait(pause)
