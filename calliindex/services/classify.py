"""The classify job: store a prediction for each character of an unlabelled image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, false, insert, or_, select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.services.context import Context
from calliindex.services.describe import points_from
from calliindex.services.recogniser import Recogniser
from calliindex.store import queue
from calliindex.store.models import (
    Character,
    Descriptor,
    JobKind,
    Label,
    LibraryVersion,
    Prediction,
)
from calliindex.store.queue import Outcome

STALE_AFTER_SHARE = 0.02
"""A prediction is made again once this share of the library has changed since."""

_loaded: dict[tuple[str, object], Recogniser] = {}


@dataclass(frozen=True)
class Batch:
    image_ids: Sequence[int]
    predictions: list[dict[str, Any]]


def request_stale(
    session: Session, tolerance: float = STALE_AFTER_SHARE, model: str | None = None
) -> None:
    version = session.get(LibraryVersion, 1)
    if version is None:
        return
    oldest_fresh = version.version - int(version.characters * tolerance)
    images = session.scalars(
        select(Character.image_id)
        .join(Label, Label.image_id == Character.image_id)
        .outerjoin(Prediction)
        .where(
            Label.style.is_(None),
            or_(
                Prediction.character_id.is_(None),
                Prediction.library_version < oldest_fresh,
                Prediction.model != model if model else false(),
            ),
        )
    )
    queue.request(session, JobKind.CLASSIFY, images)


def prepare(context: Context, image_ids: Sequence[int]) -> Batch:
    try:
        recogniser = _current_recogniser(context)
    except EmptyLibraryError:
        return Batch(image_ids, [])  # The first labels will have these images classified.
    with context.database.read() as session:
        rows = session.execute(
            select(Descriptor.character_id, Descriptor.sift)
            .join(Character)
            .where(Character.image_id.in_(image_ids))
        ).all()
    verdicts = recogniser.classify([points_from(blob) for _, blob in rows])
    made_by = {"model": recogniser.model, "library_version": recogniser.version.version}
    return Batch(
        image_ids,
        [
            {"character_id": character_id, **vars(verdict), **made_by}
            for (character_id, _), verdict in zip(rows, verdicts, strict=True)
        ],
    )


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    characters = select(Character.id).where(Character.image_id.in_(batch.image_ids))
    present = set(session.scalars(characters.with_for_update(key_share=True, read=True)))
    session.execute(delete(Prediction).where(Prediction.character_id.in_(characters)))
    if rows := [row for row in batch.predictions if row["character_id"] in present]:
        session.execute(insert(Prediction), rows)
    return {}


def _current_recogniser(context: Context) -> Recogniser:
    """Keep the index open between batches, until the library has a new version."""
    with context.database.read() as session:
        key = (session.scalar(select(LibraryVersion.token)) or "", context.settings)
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = Recogniser.load(context)
    return _loaded[key]
