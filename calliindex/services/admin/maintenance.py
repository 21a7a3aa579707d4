"""Finding derived data that is out of date, and queueing the jobs that mend it."""

from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.services.pipeline import staleness
from calliindex.services.pipeline.predict import model_name
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import LibraryVersion


def request_reindex(context: Context) -> None:
    """What `reindex` does: the schedule's work, and a look at whether the library is behind."""
    with context.database.write() as session:
        request_outdated(context, session)
        queue.request(session, JobKind.REFILTER)


def request_outdated(context: Context, session: Session) -> None:
    """Queues nothing when nothing has changed. Label changes queue their own jobs."""
    settings, library = context.settings, session.get(LibraryVersion, 1)
    staleness.request_descriptions(session, settings)
    staleness.request_samples(session)
    staleness.request_predictions(session, model_name())
    if library and library.filter_k != settings.filter_k:
        queue.request(session, JobKind.REFILTER)
