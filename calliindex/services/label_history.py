"""Corrections of styles: making them, listing them and taking them back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import case, exists, insert, select, update
from sqlalchemy.orm import Session, aliased

from calliindex.errors import CalliindexError
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Image, JobKind, Label, LabelChange, Origin
from calliindex.store.sql import Now, chunked


class ConflictError(CalliindexError):
    """The label is no longer what the request took it to be, so nothing was changed."""


class State(StrEnum):
    CURRENT = "current"
    SUPERSEDED = "superseded"
    UNDONE = "undone"


@dataclass(frozen=True)
class Change:
    id: int
    image: str
    path: str | None
    old: str | None
    new: str | None
    state: str
    """Only a current change can be undone."""
    made: str


_later = aliased(LabelChange)
_STATE = case(
    (LabelChange.undone_at.is_not(None), State.UNDONE.value),
    (
        exists().where(
            _later.image_id == LabelChange.image_id,
            _later.id > LabelChange.id,
            _later.undone_at.is_(None),
        )
        # A revised sheet changes a label without leaving a row here.
        | Label.style.is_distinct_from(LabelChange.new_style)
        | (Label.origin != Origin.CORRECTED.value),
        State.SUPERSEDED.value,
    ),
    else_=State.CURRENT.value,
)
_ITS_LABEL = Label.image_id == LabelChange.image_id


def correct(session: Session, image_ids: Sequence[int], style: str | None) -> list[int]:
    """Give the images a style, or none. Returns the ids of the changes; a repeat makes none."""
    changes: list[int] = []
    for ids in chunked(sorted(set(image_ids))):
        rows = [
            {"image_id": label.image_id, "old_style": label.style, "old_origin": label.origin}
            for label in _lock(session, ids)
            if (label.style, label.origin) != (style, Origin.CORRECTED)
        ]
        if rows:
            record = insert(LabelChange).values(new_style=style, made_at=Now())
            changes += session.connection().scalars(record.returning(LabelChange.id), rows)
        _put(session, ids, style, Origin.CORRECTED.value)
    _follow(session, image_ids, style)
    return changes


def correct_as_seen(context: Context, image_id: int, seen: str | None, style: str) -> int | None:
    """Correct the label that a person is looking at, unless it has changed behind their back."""
    with context.database.write() as session:
        queue.set_bulk(session, False)
        if not any(label.style in (seen, style) for label in _lock(session, [image_id])):
            raise ConflictError("The label has changed since this page was shown; look again.")
        return next(iter(correct(session, [image_id], style)), None)


def undo(context: Context, change_id: int) -> str:
    """Restore the style and its origin. Returns the hash of the image."""
    with context.database.write() as session:
        queue.set_bulk(session, False)
        change = session.get(LabelChange, change_id)
        if change is None or not _lock(session, [change.image_id]):
            raise ConflictError("There is no such change.")
        state = session.scalar(
            select(_STATE)
            .select_from(LabelChange)
            .join(Label, _ITS_LABEL)
            .where(LabelChange.id == change_id)
        )
        if state == State.UNDONE:
            raise ConflictError("That change is already undone.")
        if state == State.SUPERSEDED:
            raise ConflictError("The label has changed again since, so it was left as it is.")
        session.execute(
            update(LabelChange).where(LabelChange.id == change_id).values(undone_at=Now())
        )
        _put(session, [change.image_id], change.old_style, change.old_origin)
        _follow(session, [change.image_id], change.old_style)
        return session.get_one(Image, change.image_id).sha256


def list_changes(
    context: Context, top: int, image_id: int | None = None, up_to: int | None = None
) -> list[Change]:
    """Newest first, from the change `up_to` if one is named."""
    styles = (LabelChange.old_style, LabelChange.new_style)
    query = (
        select(LabelChange.id, Image.sha256, FIRST_PATH, *styles, _STATE, LabelChange.made_at)
        .join(Image, Image.id == LabelChange.image_id)
        .join(Label, _ITS_LABEL)
        .order_by(LabelChange.id.desc())
        .limit(top)
    )
    if image_id is not None:
        query = query.where(LabelChange.image_id == image_id)
    if up_to is not None:
        query = query.where(LabelChange.id <= up_to)
    with context.database.read() as session:
        return [
            Change(*row[:-1], made=datetime.fromtimestamp(int(row.made_at), UTC).isoformat())
            for row in session.execute(query)
        ]


def _lock(session: Session, image_ids: Sequence[int]) -> Sequence[Label]:
    labels = select(Label).where(Label.image_id.in_(image_ids)).order_by(Label.image_id)
    return session.scalars(labels.with_for_update()).all()


def _put(session: Session, image_ids: Sequence[int], style: str | None, origin: int) -> None:
    session.execute(
        update(Label).where(Label.image_id.in_(image_ids)).values(style=style, origin=origin)
    )


def _follow(session: Session, image_ids: Sequence[int], style: str | None) -> None:
    if style is None:
        queue.request(session, JobKind.CLASSIFY, image_ids)
    queue.request(session, JobKind.REFILTER)
