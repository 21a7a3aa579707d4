"""What a person should look at next."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, ImagePrediction, Label, Origin, Page

WRONG_LABEL = "the label looks wrong"
_CLOSE = 0.9
_THROUGHOUT = 0.9
"""A person who confirms a page that is disputed this widely has seen what is in doubt."""


@dataclass(frozen=True)
class Doubt:
    image: str
    path: str | None
    label: str | None
    predicted: str | None
    confidence: float
    reason: str
    page: int = 1
    characters: list[int] = field(default_factory=list)
    """The ids of those in doubt, when it is not the image's label as a whole."""


def doubts(context: Context, top: int) -> list[Doubt]:
    """Labels that look wrong, and then close calls."""
    found = suspect_labels(context, top)
    return found + doubtful_predictions(context, top - len(found))


def doubtful_predictions(context: Context, top: int) -> list[Doubt]:
    """The unlabelled images whose best two styles are closest, where a label teaches most."""
    query = (
        select(
            Image.sha256, FIRST_PATH, Label.style, ImagePrediction.style, ImagePrediction.confidence
        )
        .select_from(ImagePrediction)
        .join(Image)
        .join(Label)
        .where(Label.style.is_(None), ImagePrediction.style.is_not(None))
        .order_by(ImagePrediction.margin)
        .limit(top)
    )
    with context.database.read() as session:
        rows = session.execute(query).all()
    return [
        Doubt(*row, "a close call" if row.confidence < _CLOSE else "the least sure that is left")
        for row in rows
    ]


def suspect_labels(context: Context, top: int) -> list[Doubt]:
    """Labels that the shipped model firmly contradicts, a page at a time and the firmest first."""
    disputed = select(Character.page_id, Character.style, Character.disputed_as).where(
        Character.disputed_by.is_not(None)
    )
    query = disputed.order_by(Character.disputed_by.desc()).execution_options(yield_per=500)
    with context.database.read() as session:
        groups: dict[tuple[Any, ...], Doubt | None] = {}
        with session.execute(query) as rows:
            unseen: Iterator[tuple[Any, ...]] = (
                tuple(row) for row in rows if tuple(row) not in groups
            )
            doubts = (groups.setdefault(group, _doubt(session, *group)) for group in unseen)
            return list(islice(filter(None, doubts), top))


def _doubt(session: Session, page_id: int, style: str, other: str) -> Doubt | None:
    labelled = select(Character).filter_by(page_id=page_id, style=style)
    characters = session.scalars(labelled.order_by(Character.position)).all()
    doubted = [one for one in characters if one.disputed_as == other]
    first = doubted[0]
    about = select(Image.sha256, FIRST_PATH, Label).join(Label).where(Image.id == first.image_id)
    sha256, path, label = session.execute(about).one()
    has_more = session.scalar(
        select(exists().where(Page.image_id == first.image_id, Page.number > 1))
    )
    doubt = Doubt(
        sha256,
        path,
        style,
        other,
        max(one.disputed_by or 0 for one in doubted),
        WRONG_LABEL,
        first.page,
    )
    share = len(doubted) / len(characters) if label.style == style and not has_more else 0
    if label.origin != Origin.CORRECTED and share > 0.5:
        return doubt
    if share >= _THROUGHOUT:
        return None
    reason = f"{len(doubted)} of {len(characters)} characters on page {first.page} look otherwise"
    return replace(doubt, reason=reason, characters=[one.id for one in doubted])
