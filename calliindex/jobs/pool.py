"""Running jobs on local processes, when there is no broker."""

import logging
import math
import multiprocessing
import secrets
import signal
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from calliindex.errors import CalliindexError, explain
from calliindex.jobs.runner import BATCH_SIZE, run_batch
from calliindex.services.context import Context
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.models import JobKind
from calliindex.threads import limit_threads

_IDLE_SECONDS = 0.05
_MAX_IDLE_DEATHS = 5


class LocalPool:
    """Processes, not threads, so that a file that crashes a decoder takes only its worker down."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workers: dict[str, tuple[BaseProcess, Connection]] = {}
        self._idle_deaths = 0

    def tend(self, kind: JobKind, open_jobs: int) -> None:
        """Replace dead workers, and start as many as the open jobs can keep busy."""
        for name, (process, errors) in list(self._workers.items()):
            if not process.is_alive():
                self._bury(name, process, errors)
        wanted = min(self._context.settings.workers, math.ceil(open_jobs / BATCH_SIZE[kind]))
        spawn = multiprocessing.get_context("spawn")
        while len(self._workers) < wanted:
            name = secrets.token_hex(8)
            errors, report = spawn.Pipe(duplex=False)
            process = spawn.Process(
                target=_work, args=(self._context.settings, name, report), daemon=True
            )
            process.start()
            report.close()
            self._workers[name] = (process, errors)

    def close(self) -> None:
        for process, _ in self._workers.values():
            process.kill()  # Safe: a batch is stored in one transaction or not at all.
            process.join()
        if self._workers:
            with self._context.database.write() as session:
                for name in self._workers:
                    queue.release(session, name)

    def _bury(self, name: str, process: BaseProcess, errors: Connection) -> None:
        try:
            message = errors.recv_bytes().decode()
        except EOFError:
            pass
        else:
            raise CalliindexError(message)
        del self._workers[name]
        cause = f"its worker died with exit code {process.exitcode}"
        with self._context.database.write() as session:
            self._idle_deaths = 0 if queue.abandon(session, name, cause) else self._idle_deaths + 1
        if self._idle_deaths >= _MAX_IDLE_DEATHS:
            raise CalliindexError("The workers keep dying as they start; reinstall calliindex.")


def _work(settings: Settings, name: str, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    logging.disable()  # A job's failure is reported through its row.
    limit_threads()
    parent = multiprocessing.parent_process()
    try:
        context = Context.connect(settings)
        while parent and parent.is_alive():
            if not any(run_batch(context, kind, name) for kind in reversed(JobKind)):
                time.sleep(_IDLE_SECONDS)
    except (CalliindexError, OSError) as error:
        report.send_bytes(explain(error).encode())
