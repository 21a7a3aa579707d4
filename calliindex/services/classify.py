"""The classify job: store predictions for an unlabelled image and each of its characters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, or_, select
from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.services.describe import encoding_from, points_from
from calliindex.services.recogniser import Recogniser, fuse, model_name
from calliindex.store import queue
from calliindex.store.models import (
    Character,
    Descriptor,
    Image,
    ImagePrediction,
    JobKind,
    Label,
    LibraryVersion,
    Prediction,
)
from calliindex.store.queue import Outcome
from calliindex.style.summary import combine
from calliindex.style.vote import Verdict

STALE_AFTER_SHARE = 0.02
"""A prediction is made again once this share of the library has changed since."""


@dataclass(frozen=True)
class Batch:
    images: dict[int, dict[str, Any]]
    characters: dict[int, list[dict[str, Any]]]
    """Both are rows to store, by image."""


def request_stale(
    session: Session, tolerance: float = STALE_AFTER_SHARE, model: str | None = None
) -> None:
    library = session.get(LibraryVersion, 1)
    oldest_fresh = library.version - int(library.characters * tolerance) if library else 0
    stale = [ImagePrediction.image_id.is_(None), ImagePrediction.library_version < oldest_fresh]
    if model:
        stale.append(ImagePrediction.model != model)
    images = session.scalars(
        select(Label.image_id)
        .outerjoin(ImagePrediction, ImagePrediction.image_id == Label.image_id)
        .where(Label.style.is_(None), or_(*stale))
    )
    queue.request(session, JobKind.CLASSIFY, images)


def prepare(context: Context, image_ids: Sequence[int]) -> Batch:
    recogniser = Recogniser.load(context)
    with context.database.read() as session:
        rows = session.execute(
            select(Character.id, Character.image_id, Character.is_main)
            .add_columns(Descriptor.sift, Descriptor.encoding)
            .join(Descriptor)
            .where(Character.image_id.in_(image_ids))
            .order_by(Character.image_id, Character.position)
        ).all()
    verdicts = fuse(recogniser.library, recogniser.rule).classify(
        encoding_from([row.encoding for row in rows]), [points_from(row.sift) for row in rows]
    )
    made_by = {
        "model": model_name(context.settings),
        "library_version": recogniser.library.version.version if recogniser.library else 0,
    }
    batch = Batch({}, defaultdict(list))
    by_role: dict[tuple[int, bool], list[Verdict]] = defaultdict(list)
    for row, verdict in zip(rows, verdicts, strict=True):
        batch.characters[row.image_id].append({"character_id": row.id, **vars(verdict)})
        by_role[row.image_id, row.is_main].append(verdict)
    for image_id in image_ids:
        summary = combine(by_role[image_id, True], captions=by_role[image_id, False])
        second, first = sorted([0.0, 0.0, *summary.scores.values()])[-2:]
        batch.images[image_id] = {
            "image_id": image_id,
            "margin": first - second,
            **vars(summary),
            **made_by,
        }
    return batch


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    present = session.scalars(
        select(Image.id)
        .where(Image.id.in_(batch.images))
        .with_for_update(key_share=True, read=True)
    ).all()
    characters = select(Character.id).where(Character.image_id.in_(present))
    current = set(session.scalars(characters))
    session.execute(delete(Prediction).where(Prediction.character_id.in_(characters)))
    session.execute(delete(ImagePrediction).where(ImagePrediction.image_id.in_(present)))
    if present:
        session.execute(insert(ImagePrediction), [batch.images[image_id] for image_id in present])
    rows = [row for image_id in present for row in batch.characters[image_id]]
    if rows := [row for row in rows if row["character_id"] in current]:
        session.execute(insert(Prediction), rows)
    return {}
