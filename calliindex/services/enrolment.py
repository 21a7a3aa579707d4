"""The version of the enrolment, which names the writer models' files."""

from sqlalchemy.orm import Session

from calliindex.store import queue, versions
from calliindex.store.models import JobKind


def mark_changed(session: Session) -> None:
    """Call this with every change to the enrolled samples, so no query uses an older model."""
    versions.advance(session, versions.Derived.WRITERS)
    queue.request(session, JobKind.FIT_WRITERS)
