"""Browsing the collection: selections of images, a shelf at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Text, cast, func, select
from sqlalchemy.orm import Session

from calliindex.errors import UsageError
from calliindex.ordering import leaf_key
from calliindex.services.annotations.names import work_named
from calliindex.services.catalogue.cache import remembered
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import Context
from calliindex.sources.labelling import shown_name, tidy_name
from calliindex.store import tallies
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import (
    Image,
    ImagePrediction,
    Label,
)
from calliindex.store.tallies import Counted
from calliindex.vocabulary import style_order

PAGE_SIZE = 48
_LONGEST_TITLE = 60

_ITS_PREDICTION = ImagePrediction.image_id == Label.image_id
Ids = NDArray[np.int64]
_NO_IDS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Card:
    id: int
    image: str
    path: str | None
    work: str | None
    writer: str | None
    character: str | None
    style: str | None
    is_labelled: bool
    confidence: float | None

    @property
    def file_name(self) -> str:
        return (self.path or self.image[:12]).rpartition("/")[2]

    @property
    def title(self) -> str:
        text = self.character or ""
        if len(text) > _LONGEST_TITLE:
            return self.work or f"{text[:_LONGEST_TITLE]}…"
        return text or self.work or self.file_name


@dataclass(frozen=True)
class Shelf:
    """One page of a selection."""

    cards: list[Card]
    start: int
    total: int
    styles: dict[str, int]
    """Images by style, whichever style is selected."""
    total_of_all_styles: int
    previous: int | None
    next: int | None
    """Both are values for `after`."""


@dataclass(frozen=True)
class _Window:
    ids: Sequence[int]
    start: int
    previous: int
    styles: Counter[str]
    """Images with no style are under `NO_KEY`."""


def browse(context: Context, selection: Selection, after: int = 0) -> Shelf:
    """The images that follow the id `after`: in order of arrival, or within a work in its own."""
    if selection == Selection(style=selection.style):
        with context.database.read() as session:
            window = _window_by_key(session, selection.style, after)
    else:
        window = _window_of_list(context, selection, after)
    total = window.styles[selection.style] if selection.style else window.styles.total()
    return Shelf(
        cards=cards(context, window.ids),
        start=window.start,
        total=total,
        styles={s: window.styles[s] for s in sorted(filter(None, window.styles), key=style_order)},
        total_of_all_styles=window.styles.total(),
        previous=window.previous if window.start else None,
        next=window.ids[-1] if window.ids and window.start + PAGE_SIZE < total else None,
    )


def shared_fields(context: Context, work: str) -> dict[str, str]:
    """What is said alike of every image of a work, such as its rights."""

    def compute(session: Session) -> dict[str, str]:
        first, *rest = session.scalars(
            select(Label.fields).where(Label.work_id == work_named(work))
        ).all() or [{}]
        return {k: v for k, v in first.items() if all(other.get(k) == v for other in rest)}

    return remembered(context.database, ("fields", work), compute)


def cards(context: Context, image_ids: Sequence[int]) -> list[Card]:
    which = Image.id.in_(image_ids) & Label.image_id.in_(image_ids)  # Or one may be read whole.
    found = {card.id: card for card in _cards(context, which)}
    return [found[image_id] for image_id in image_ids if image_id in found]


def cards_by_hash(context: Context, hashes: Sequence[str]) -> dict[str, Card]:
    return {card.image: card for card in _cards(context, Image.sha256.in_(hashes))}


def _cards(context: Context, which: ColumnElement[bool]) -> list[Card]:
    query = (
        select(Image.id, Image.sha256, FIRST_PATH, Label.work, Label.writer, Label.character)
        .add_columns(Label.current_style, Label.style.is_not(None), ImagePrediction.confidence)
        .join(Label, Label.image_id == Image.id)
        .outerjoin(ImagePrediction, _ITS_PREDICTION & Label.style.is_(None))
        .where(which)
    )
    with context.database.read() as session:
        return [Card(*row) for row in session.execute(query)]


def _window_by_key(session: Session, style: str | None, after: int) -> _Window:
    """For the whole collection or one style of it, which are too large to list."""
    order: list[Any] = [Label.image_id]
    later, earlier = Label.image_id > after, Label.image_id <= after
    if style:
        is_it = Label.current_style == style
        if session.get_bind().dialect.name == "postgresql":
            # Given an equality, it may walk all images in order and hope to meet this style soon.
            is_it = Label.current_style.in_([style, style])
            order.insert(0, Label.current_style)
        later, earlier = is_it & later, is_it & earlier
    ids = select(Label.image_id)
    backwards = ids.where(earlier).order_by(*(column.desc() for column in order))
    return _Window(
        ids=session.scalars(ids.where(later).order_by(*order).limit(PAGE_SIZE)).all(),
        start=after and session.execute(select(func.count()).where(earlier)).scalar_one(),
        previous=after and (session.scalar(backwards.offset(PAGE_SIZE).limit(1)) or 0),
        styles=tallies.read(session, Counted.STYLES),
    )


def _window_of_list(context: Context, selection: Selection, after: int) -> _Window:
    by_style = _listed(context, replace(selection, style=None))
    ids = by_style.get(selection.style, _NO_IDS)
    if selection.work:
        start = _place(ids, after) + 1
    else:
        start = int(np.searchsorted(ids, after, side="right"))
    styles = Counter({style: len(own) for style, own in by_style.items() if style})
    styles[tallies.NO_KEY] = len(by_style[None]) - styles.total()
    previous = int(ids[start - PAGE_SIZE - 1]) if start > PAGE_SIZE else 0
    return _Window(ids[start : start + PAGE_SIZE].tolist(), start, previous, styles)


def _listed(context: Context, selection: Selection) -> dict[str | None, Ids]:
    return remembered(context.database, selection, partial(_ids_by_style, selection))


def _place(ids: Ids, image_id: int) -> int:
    return int(next(iter(np.flatnonzero(ids == image_id)), -1))


def in_reading_order(session: Session, work: str) -> Ids:
    """Ids follow hashes, which would shuffle a book."""
    leaves = select(Image.id, FIRST_PATH, Label.fields).join(Label)
    rows = session.execute(leaves.where(Label.work_id == work_named(work)))
    ordered = sorted((leaf_key(path, fields), id_) for id_, path, fields in rows)
    return np.array([id_ for _, id_ in ordered], np.int64)


def require_images(session: Session, title: str) -> list[int]:
    """The ids of a work's images, in reading order."""
    if ids := in_reading_order(session, tidy_name(title)).tolist():
        return list(ids)
    raise no_such_work(title)


def no_such_work(title: str) -> UsageError:
    return UsageError(f'The library has no work named "{shown_name(title)}".')


def _ids_by_style(selection: Selection, session: Session) -> dict[str | None, Ids]:
    """The ids in order for each style, and under None all of them."""
    # One string a style is several times quicker to fetch than one row an image.
    joined = func.aggregate_strings(cast(Label.image_id, Text), ",")
    query = select(Label.current_style, joined).where(*selection.conditions())
    found: dict[str | None, Ids] = {
        style: np.sort(np.fromstring(ids, np.int64, sep=","))
        for style, ids in session.execute(query.group_by(Label.current_style))
    }
    found[None] = np.sort(np.concatenate([_NO_IDS, *found.values()]))
    if selection.work:
        order = in_reading_order(session, selection.work)
        return {style: order[np.isin(order, ids)] for style, ids in found.items()}
    return found
