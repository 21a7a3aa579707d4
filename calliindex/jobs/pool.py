"""Running jobs on local processes, when there is no broker."""

import gc
import logging
import math
import multiprocessing
import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from calliindex.errors import MORE_MEMORY, CalliindexError, explain, is_explainable
from calliindex.jobs.presence import Presence
from calliindex.jobs.runner import run_batch
from calliindex.services.context import Context
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.database import Database
from calliindex.store.job_kinds import JobKind
from calliindex.threads import limit_threads

_IDLE_SECONDS = 0.05
_MAX_IDLE_DEATHS = 5
_KILLED = -9  # SIGKILL, with which the system or a container enforces its memory limit


class LocalPool:
    """Processes, not threads, so that a file that crashes a decoder takes only its worker down."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workers: dict[str, tuple[BaseProcess, Connection]] = {}
        self._idle_deaths = 0
        self._presence = Presence(context.settings.home)

    def tend(self, open_jobs: int) -> None:
        """Replace dead workers, and start as many as the open jobs can keep busy."""
        for name, (process, errors) in list(self._workers.items()):
            if not process.is_alive():
                self._bury(name, process, errors)
        for name in self._presence.deserted():
            self._abandon(name, "its command was killed")
        wanted = min(self._context.settings.workers, open_jobs)
        while len(self._workers) < wanted:
            name, is_forked = secrets.token_hex(8), _ready_to_fork(self._context.database)
            errors, report = multiprocessing.Pipe(duplex=False)
            starter: Any = multiprocessing.get_context("fork" if is_forked else "spawn")
            process = starter.Process(
                target=_work, args=(self._context.settings, name, report), daemon=True
            )
            self._presence.announce(name)
            with _interrupts_deferred(is_forked):
                process.start()
                self._workers[name] = (process, errors)
            report.close()

    def close(self) -> None:
        for process, _ in self._workers.values():
            process.kill()  # Safe: a batch is stored in one transaction or not at all.
            process.join()
        if self._workers:
            with self._context.database.write() as session:
                for name in self._workers:
                    queue.release(session, name)
        for name in self._workers:
            self._presence.withdraw(name)

    def _bury(self, name: str, process: BaseProcess, errors: Connection) -> None:
        try:
            message = errors.recv_bytes().decode()
        except EOFError:
            pass
        else:
            raise CalliindexError(message)
        del self._workers[name]
        cause = f"its worker died with exit code {process.exitcode}"
        if process.exitcode == _KILLED:
            cause = f"its worker was killed, most likely for lack of memory; {MORE_MEMORY}"
        self._idle_deaths = 0 if self._abandon(name, cause) else self._idle_deaths + 1
        if self._idle_deaths >= _MAX_IDLE_DEATHS:
            raise CalliindexError(
                "The workers keep dying as they start; allow them more memory, "
                "or reinstall calliindex."
            )

    def _abandon(self, name: str, cause: str) -> int:
        with self._context.database.write() as session:
            held = queue.abandon(session, name, cause)
        self._presence.withdraw(name)
        return held


def _ready_to_fork(database: Database) -> bool:
    """A copy of this process need not load SQLAlchemy again, which takes most of a second.

    That is safe only with no other thread and no open connection, and only Linux shows both.
    """
    if sys.platform != "linux":
        return False
    try:
        if len(list(Path("/proc/self/task").iterdir())) > 1:
            return False
        database.close()  # It connects again when it is next used.
        held = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
    except OSError:
        return False
    return not (database.file and os.path.realpath(database.file) in held)


@contextmanager
def _interrupts_deferred(is_forked: bool) -> Iterator[None]:
    """A child started here is deaf to Ctrl-C from its first instruction, and is never half-made."""
    if os.name != "posix":
        yield
        return
    if not is_forked:
        resource_tracker.ensure_running()  # Starting it would lift the mask.
    is_main = threading.current_thread() is threading.main_thread()
    caught: list[int] = []
    # The mask is for the child. Here another thread may take the signal, so handlers wait too.
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _kinds_in_turn(context: Context) -> list[JobKind]:
    """Work that is under way goes first, but a book's pages not before a person's few files."""
    with context.database.read() as session:
        kinds = queue.kinds_pending(session)[::-1]
        is_awaited = JobKind.INGEST in kinds and queue.count_open(
            session, JobKind.INGEST, math.inf, bulk_too=False
        )
    return [JobKind.INGEST, *kinds] if is_awaited else kinds


def _work(settings: Settings, name: str, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # Collecting what a fork inherits would copy its pages.
    logging.disable()  # A job's failure is reported through its row.
    try:
        limit_threads()
        threading.Thread(target=_die_with_parent, daemon=True).start()
        context = Context.connect(settings)
        gc.freeze()  # The libraries stay for good, so no collection need walk them.
        while True:
            if not any(run_batch(context, kind, name) for kind in _kinds_in_turn(context)):
                time.sleep(_IDLE_SECONDS)
    except Exception as error:
        if not is_explainable(error):
            raise
        report.send_bytes(explain(error).encode())
