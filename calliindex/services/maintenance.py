"""Asking for derived data to be brought up to date."""

from calliindex.services import classify
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.models import JobKind


def request_reindex(context: Context) -> None:
    with context.database.write() as session:
        queue.request(session, JobKind.REFILTER)
        classify.request_stale(session, tolerance=0)
