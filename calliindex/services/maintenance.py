"""Finding derived data that is out of date, and queueing the jobs that mend it."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.services import staleness
from calliindex.services.context import Context
from calliindex.services.recogniser import model_name
from calliindex.store import queue
from calliindex.store.models import JobKind, LibraryVersion, WriterSample
from calliindex.writer import features


def request_reindex(context: Context) -> None:
    """What `reindex` does: the schedule's work, and a comparison of the library with the labels."""
    with context.database.write() as session:
        request_outdated(context, session)
        queue.request(session, JobKind.REFILTER)


def request_outdated(context: Context, session: Session) -> None:
    """Queues nothing when nothing has changed. Label changes queue their own jobs."""
    settings = context.settings
    queue.request(session, JobKind.REDESCRIBE, staleness.undescribed(settings))
    old_samples = select(WriterSample.image_id).where(WriterSample.version != features.VERSION)
    queue.request(session, JobKind.ENROL, old_samples.distinct())
    staleness.request_predictions(session, tolerance=0, model=model_name(settings))
    library = session.get(LibraryVersion, 1)
    if library and library.filter_k != settings.filter_k:
        queue.request(session, JobKind.REFILTER)
