"""Corrections: making them, listing them and taking them back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Select, and_, case, exists, insert, select, update
from sqlalchemy.orm import Session, aliased

from calliindex.errors import CalliindexError
from calliindex.services.annotations import current
from calliindex.services.context import Context
from calliindex.store import queue
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Annotation, Correction, Ending, Image, Origin, Page
from calliindex.store.sql import Now, chunked
from calliindex.vocabulary import METADATA, Field, target_name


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
    field: str
    target: str
    """The word image, page N, region:ID or character:ID. A split or a merge has a row for each."""


def same_target(other: type[Annotation]) -> ColumnElement[bool]:
    return and_(
        other.image_id == Annotation.image_id,
        other.page_id.is_not_distinct_from(Annotation.page_id),
        other.region_id.is_not_distinct_from(Annotation.region_id),
        other.character_id.is_not_distinct_from(Annotation.character_id),
    )


_later = aliased(Annotation)
_STATE = case(
    (Annotation.ending == Ending.UNDONE.value, State.UNDONE.value),
    (
        Annotation.ending.is_not(None)
        | exists().where(
            same_target(_later),
            _later.field == Annotation.field,
            _later.origin == Annotation.origin,
            _later.id > Annotation.id,
            _later.ending.is_(None),
        ),
        State.SUPERSEDED.value,
    ),
    else_=State.CURRENT.value,
)


def correct(session: Session, image_ids: Sequence[int], style: str | None) -> list[int]:
    """Give the images a style, or none. Returns the ids of the changes; a repeat makes none."""
    changes: list[int] = []
    record = insert(Annotation).values(
        field=Field.STYLE.value, value=style, origin=Origin.CORRECTED.value, made_at=Now()
    )
    for ids in chunked(sorted(set(image_ids))):
        labels = [
            label
            for label in current.lock_labels(session, ids)
            if (label.style, label.origin) != (style, Origin.CORRECTED)
        ]
        acts = [Correction(image_id=label.image_id) for label in labels]
        session.add_all(acts)
        session.flush()
        if rows := [
            {"image_id": act.image_id, "correction_id": act.id, "old_value": label.style}
            for act, label in zip(acts, labels, strict=True)
        ]:
            session.connection().execute(record, rows)
        changes += [act.id for act in acts]
    current.settle(session, set(image_ids))
    return changes


def correct_as_seen(context: Context, image_id: int, seen: str | None, style: str) -> int | None:
    """Correct the label that a person is looking at, unless it has changed behind their back."""
    with context.database.write() as session:
        queue.set_bulk(session, False)
        labels = current.lock_labels(session, [image_id])
        if not any(label.style in (seen, style) for label in labels):
            raise ConflictError("The label has changed since this page was shown; look again.")
        return next(iter(correct(session, [image_id], style)), None)


def undo(context: Context, change_id: int) -> str:
    """Take a correction back. Returns the hash of the image."""
    this = Annotation.correction_id == change_id
    with context.database.write() as session:
        queue.set_bulk(session, False)
        image_id = session.scalar(select(Annotation.image_id).where(this))
        if image_id is None or not current.lock_labels(session, [image_id]):
            raise ConflictError("There is no such change.")
        rows = session.execute(select(Annotation.id, Annotation.page_id, _STATE).where(this)).all()
        states = {state for *_, state in rows}
        if State.UNDONE in states:
            raise ConflictError("That change is already undone.")
        if State.SUPERSEDED in states:
            raise ConflictError("The label has changed again since, so it was left as it is.")
        drawn = select(Annotation.id).filter_by(field=Field.BOX.value, old_value=None).where(this)
        since = _later.correction_id > change_id, _later.ending.is_(None)
        if session.scalar(drawn.join(_later, same_target(_later)).where(*since).limit(1)):
            raise ConflictError("That box has been changed again since, so it was left as it is.")
        current.end(session, [row.id for row in rows], Ending.UNDONE)
        is_on_one_page = all(row.page_id for row in rows)
        current.settle(session, [image_id], [rows[0].page_id] if is_on_one_page else None)
        return session.get_one(Image, image_id).sha256


def reinstate(session: Session, doomed: Select[int]) -> None:
    """Bring back the corrections that only these annotations, soon to be deleted, have ended."""
    since = exists().where(
        same_target(_later),
        _later.field == Annotation.field,
        _later.origin == Origin.STATED,
        _later.made_at >= Annotation.ended_at,
    )
    doomed = doomed.correlate(None)
    ended = update(Annotation).where(
        Annotation.correction_id.is_not(None),
        Annotation.ending == Ending.REPLACED,
        since.where(_later.id.in_(doomed)),
        ~since.where(_later.id.not_in(doomed)),
    )
    session.execute(ended.values(ending=None, ended_at=None))


def list_changes(
    context: Context, top: int, image_id: int | None = None, up_to: int | None = None
) -> list[Change]:
    """Newest first, from the change `up_to` if one is named."""
    query = (
        select(Annotation, Image.sha256, FIRST_PATH, Page.number, _STATE)
        .join(Image, Image.id == Annotation.image_id)
        .outerjoin(Page, Page.id == Annotation.page_id)
        .where(Annotation.correction_id.is_not(None))
        .order_by(Annotation.correction_id.desc(), Annotation.id)
        .limit(top)
    )
    if image_id is not None:
        query = query.where(Annotation.image_id == image_id)
    if up_to is not None:
        query = query.where(Annotation.correction_id <= up_to)
    with context.database.read() as session:
        return [_change(*row) for row in session.execute(query)]


def _change(one: Annotation, image: str, path: str, page: int | None, state: str) -> Change:
    target = f"page {page}" if page else "image"
    if one.region_id or one.character_id:
        target = target_name(one.region_id, one.character_id)
    made = datetime.fromtimestamp(int(one.made_at), UTC).isoformat()
    about = (made, one.field.removeprefix(METADATA), target)
    return Change(one.correction_id or 0, image, path, one.old_value, one.value, state, *about)
