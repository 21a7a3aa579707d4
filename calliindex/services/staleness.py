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


def request_predictions(
    session: Session, tolerance: float = STALE_AFTER_SHARE, model: str | None = None
) -> None:
    library = session.get(LibraryVersion, 1)
    oldest_fresh = library.version - int(library.characters * tolerance) if library else 0
    stale = [ImagePrediction.image_id.is_(None), ImagePrediction.library_version < oldest_fresh]
    if model:
        stale.append(ImagePrediction.model != model)
    images = (
        select(Label.image_id)
        .outerjoin(ImagePrediction, ImagePrediction.image_id == Label.image_id)
        .where(
            Label.style.is_(None),
            or_(*stale),
            ~queue.has_job(JobKind.CLASSIFY, Label.image_id, JobState.FAILED),
            ~queue.has_job(JobKind.REDESCRIBE, Label.image_id),
        )
    )
    queue.request(session, JobKind.CLASSIFY, images)
