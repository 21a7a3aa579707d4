"""Asking for derived data to be brought up to date."""

from calliindex.services import classify
from calliindex.services.context import Context
from calliindex.services.recogniser import model_name
from calliindex.store import queue
from calliindex.store.models import JobKind


def request_reindex(context: Context) -> None:
    with context.database.write() as session:
        classify.request_stale(session, tolerance=0, model=model_name(context.settings))
        queue.request(session, JobKind.REFILTER)
