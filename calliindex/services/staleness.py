"""Which descriptors and predictions are out of date."""

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from calliindex.services.feature_version import feature_version
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.models import Image, ImagePrediction, JobKind, Label, LibraryVersion
from calliindex.vocabulary import JobState

STALE_AFTER_SHARE = 0.02
"""Predictions are made again at once when this share of the library has changed since."""


def undescribed(settings: Settings) -> Select[int]:
    """The images with descriptors of another version, less those that have been given up."""
    return select(Image.id).where(
        Image.described_by != feature_version(settings),
        ~queue.has_job(JobKind.REDESCRIBE, Image.id, JobState.FAILED),
    )


def request_descriptions(session: Session, settings: Settings) -> None:
    """Open jobs are left alone: asking again would lock and rewrite every one of their rows."""
    unasked = undescribed(settings).where(~queue.has_job(JobKind.REDESCRIBE, Image.id))
    queue.request(session, JobKind.REDESCRIBE, unasked)


def stale_predictions(
    session: Session, tolerance: float = STALE_AFTER_SHARE, model: str | None = None
) -> Select[int]:
    """The unlabelled images that need a new prediction, and are not waiting for one."""
    library = session.get(LibraryVersion, 1)
    oldest_fresh = library.version - int(library.characters * tolerance) if library else 0
    stale = [ImagePrediction.image_id.is_(None), ImagePrediction.library_version < oldest_fresh]
    if model:
        stale.append(ImagePrediction.model != model)
    return (
        select(Label.image_id)
        .outerjoin(ImagePrediction, ImagePrediction.image_id == Label.image_id)
        .where(
            Label.style.is_(None),
            or_(*stale),
            ~queue.has_job(JobKind.CLASSIFY, Label.image_id, JobState.FAILED, JobState.PENDING),
            ~queue.has_job(JobKind.REDESCRIBE, Label.image_id),
        )
    )
