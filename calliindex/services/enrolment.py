"""The version of the enrolment, which names the writer models' files."""

import secrets

from sqlalchemy.orm import Session

from calliindex.store import queue
from calliindex.store.models import EnrolmentVersion, JobKind
from calliindex.store.sql import upsert


def mark_changed(session: Session) -> None:
    """Call this with every change to the enrolled samples, so no query uses an older model."""
    token = secrets.token_hex(8)
    session.execute(
        upsert(session, EnrolmentVersion)
        .values(id=1, version=1, token=token)
        .on_conflict_do_update(
            index_elements=["id"], set_={"version": EnrolmentVersion.version + 1, "token": token}
        )
    )
    queue.request(session, JobKind.FIT_WRITERS)
