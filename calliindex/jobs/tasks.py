"""The Celery application that workers and beat run."""

import logging
import secrets
from collections.abc import Callable
from functools import cache, partial

from celery import Celery

from calliindex.errors import UnavailableError, explain
from calliindex.jobs.broker import SWEEP_TASK, Broker, make_app, task_name
from calliindex.jobs.runner import run_batch
from calliindex.services import watches
from calliindex.services.context import Context
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.models import JobKind
from calliindex.threads import limit_threads

log = logging.getLogger(__name__)


def make_worker_app(settings: Settings) -> Celery:
    app = make_app(settings)

    @cache
    def connect() -> tuple[Context, Broker]:
        """Runs in each child on its first task, as connections and threads do not survive fork."""
        limit_threads()
        return Context.connect(settings), Broker(app)

    def register(name: str, body: Callable[[Context], object]) -> None:
        def task() -> None:
            try:
                context, broker = connect()
                body(context)
                broker.wake(context)
            except (UnavailableError, OSError) as error:
                # The jobs are still in SQL, and the next sweep wakes a worker for them.
                log.warning("%s", explain(error))

        app.task(name=name, shared=False)(task)

    for kind in JobKind:
        register(task_name(kind), partial(_work, kind))
    register(SWEEP_TASK, _sweep)

    interval = settings.lease_seconds / 2
    app.conf.task_queues = {
        name: {"exchange": name, "routing_key": name}
        for name in (SWEEP_TASK, *map(task_name, JobKind))
    }
    app.conf.beat_schedule = {
        "sweep": {"task": SWEEP_TASK, "schedule": interval, "options": {"expires": interval * 4}}
    }
    return app


def _work(kind: JobKind, context: Context) -> None:
    run_batch(context, kind, secrets.token_hex(8))


def _sweep(context: Context) -> None:
    with context.database.write() as session:
        queue.recover_expired(session)
        queue.request(session, JobKind.SCAN, watches.take_due(session))
