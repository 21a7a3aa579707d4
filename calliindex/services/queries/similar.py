"""Finding characters, pages and works in a like hand."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError, EmptyLibraryError, UsageError
from calliindex.search.keyed import KeyedIndex
from calliindex.services.annotations import styles
from calliindex.services.annotations.names import work_named, writer_named
from calliindex.services.context import Context
from calliindex.services.indexes.index_similar import has_comparable_hand, open_hands
from calliindex.services.pipeline.backlog import Backlog, read_backlog
from calliindex.services.pipeline.encode import describe_file, hand_of
from calliindex.sources.labelling import shown_name, tidy_name
from calliindex.sources.opening import source_root
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import (
    Character,
    Image,
    ImagePrediction,
    Label,
    Location,
    Page,
    Prediction,
    Source,
)
from calliindex.style.examples import quantise, similarity
from calliindex.vocabulary import NO_WRITING, Layout, Level

_SPARE_HITS = 100
"""Neighbours to try beyond those asked for, since some will not pass the filters."""
_WIDER = 15
"""A second try takes this many times more, which a filter that passes a hundredth survives."""
_FEW = 2000
"""When no more rows than this pass the filters, ranking them all is quick, and exact."""


@dataclass(frozen=True)
class Filters:
    style: str | None = None
    """The label, or else the prediction."""
    writer: str | None = None
    source: str | None = None
    without_works: tuple[str, ...] = ()
    without_image: str | None = None


@dataclass(frozen=True)
class Hit:
    image: str
    path: str | None
    work: str | None
    writer: str | None
    style: str | None
    score: float
    """The cosine of the two hands' embeddings: 1 for the same picture."""
    page: int
    character_id: int | None = None
    box: tuple[int, int, int, int] | None = None


class Hits(list[Hit]):
    """Best first, among the pages that are not in the `backlog`."""

    def __init__(self, hits: Sequence[Hit], backlog: Backlog) -> None:
        super().__init__(hits)
        self.backlog = backlog


def checked_filters(
    context: Context,
    style: str | None = None,
    writer: str | None = None,
    source: str | None = None,
    without_works: Sequence[str] = (),
) -> Filters:
    """Filters from typed names. A mistyped one is an error, as it would quietly match nothing."""
    filters = Filters(
        style=style and styles.require(context, style),
        writer=writer and tidy_name(writer),
        source=source and source_root(source),
        without_works=tuple(map(tidy_name, without_works)),
    )
    named: list[tuple[str, str, Any]] = [
        ("work", work, Label.work_id == work_named(work)) for work in filters.without_works
    ]
    if filters.writer:
        named.append(("writer", filters.writer, Label.writer_id == writer_named(filters.writer)))
    if filters.source:
        named.append(("source", filters.source, Source.root == filters.source))
    with context.database.read() as session:
        for kind, name, is_it in named:
            if not session.scalar(select(exists().where(is_it))):
                raise UsageError(f'The library has no {kind} named "{shown_name(name)}".')
    return filters


def similar_to_file(
    context: Context,
    data: bytes,
    level: Level = Level.AUTO,
    top: int = 10,
    filters: Filters | None = None,
    other_works: bool = False,
    layout: Layout = Layout.AUTO,
) -> Hits:
    pages = describe_file(data, context.settings, layout, is_vouched=True)
    hand = hand_of(pages)
    if hand is None:
        raise BadInputError(NO_WRITING)
    filters = filters or Filters()
    if other_works:
        filters = leaving_out(context, hashlib.sha256(data).hexdigest(), filters)
    backlog = read_backlog(context)
    hits = []
    if level == Level.AUTO and any(page.is_cut for page in pages):
        hits = similar_to(context, hand, Level.PAGE, top, filters)
    hits = hits or similar_to(
        context, hand, Level.CHARACTER if level == Level.AUTO else level, top, filters
    )
    # An empty list would say that the library has nothing of the kind.
    if not hits and (backlog.outdated or 0 < backlog.waiting == backlog.total):
        raise EmptyLibraryError(str(backlog))
    return Hits(hits, backlog)


def leaving_out(context: Context, sha256: str, filters: Filters) -> Filters:
    """The filters, less this image and the work that the library knows it to be from."""
    with context.database.read() as session:
        work = session.scalar(
            select(Label.work).select_from(Label).join(Image).where(Image.sha256 == sha256)
        )
    works = (*filters.without_works, work) if work else filters.without_works
    return replace(filters, without_works=works, without_image=sha256)


def similar_to(
    context: Context, hand: NDArray[np.float32], level: Level, top: int, filters: Filters
) -> list[Hit]:
    with context.database.read() as session:
        hands = open_hands(context, session, level)
        key, rows = _candidates(level, filters)
        allowed = rows.with_only_columns(key, maintain_column_froms=False).distinct()
        ranked = _rank(hands, _shortlist(session, hands, allowed, hand, top), hand, top)
        return [_hit(session, rows.where(key == one), level, hand, score) for one, score in ranked]


def _shortlist(
    session: Session, hands: KeyedIndex, allowed: Select[int], hand: NDArray[np.float32], top: int
) -> Sequence[int]:
    """Allowed keys that include the nearest. Listing all that are allowed is the last resort."""
    for spare in (_SPARE_HITS, _WIDER * _SPARE_HITS):
        found = hands.nearest(quantise(hand[None]), top + spare)[0]
        nearby = found[found >= 0].tolist()
        keys = session.scalars(allowed.where(allowed.selected_columns[0].in_(nearby))).all()
        if len(keys) >= top or len(nearby) < top + spare:
            return keys
        if len(keys := session.scalars(allowed.limit(_FEW)).all()) < _FEW:
            return keys
    return session.scalars(allowed).all()


def _candidates(level: Level, filters: Filters) -> tuple[Any, Select[*tuple[Any, ...]]]:
    """The column that the level's index is keyed by, and the rows that pass the filters."""
    about = (Image.sha256, FIRST_PATH.label("path"), Label.work, Label.writer)
    rows: Select[*tuple[Any, ...]]
    key: Any
    if level == Level.CHARACTER:
        key, style = Character.id, func.coalesce(Character.style, Prediction.value)
        rows = select(*about, style.label("style"), Character).select_from(Character)
        rows = rows.join(Image).outerjoin(Prediction, Prediction.character_id == Character.id)
    else:
        key = Page.id if level == Level.PAGE else Label.work_id
        style = func.coalesce(Label.style, ImagePrediction.style)
        rows = select(*about, style.label("style"), Page.number, Page.embedding).select_from(Page)
        rows = rows.join(Image).outerjoin(ImagePrediction, ImagePrediction.image_id == Image.id)
        rows = rows.where(has_comparable_hand(), key.is_not(None))
    rows = rows.join(Label, Label.image_id == Image.id)
    if filters.style:
        rows = rows.where(style == filters.style)
    if filters.writer:
        rows = rows.where(Label.writer_id == writer_named(filters.writer))
    if filters.source:
        is_there = (Location.sha256 == Image.sha256) & (Location.source_id == Source.id)
        rows = rows.where(exists().where(is_there, Source.root == filters.source))
    if filters.without_works:
        rows = rows.where(
            *(Label.work_id.is_distinct_from(work_named(work)) for work in filters.without_works)
        )
    if filters.without_image:
        rows = rows.where(Image.sha256 != filters.without_image)
    return key, rows


def _rank(
    hands: KeyedIndex, keys: Sequence[int], hand: NDArray[np.float32], top: int
) -> list[tuple[Any, float]]:
    if not keys:
        return []
    places = hands.find(np.sort(keys))
    parts = np.array_split(places, len(places) // 50_000 + 1)
    asked = quantise(hand[None]).astype(np.float32)
    scores = similarity(np.concatenate([((hands[p] - asked) ** 2).sum(axis=1) for p in parts]))
    best = np.argsort(-scores, kind="stable")[:top]
    return list(zip(hands.get("keys", places[best]).tolist(), scores[best].tolist(), strict=True))


def _hit(
    session: Session,
    rows: Select[*tuple[Any, ...]],
    level: Level,
    hand: NDArray[np.float32],
    score: float,
) -> Hit:
    if level == Level.CHARACTER:
        *about, one = session.execute(rows).one()
        box = (one.x, one.y, one.width, one.height)
        return Hit(about[0], about[1], about[2], about[3], about[4], score, one.page, one.id, box)
    # A work is shown by whichever of its pages is most alike.
    row = max(session.execute(rows), key=lambda row: np.frombuffer(row.embedding, "<f2") @ hand)
    return Hit(row.sha256, row.path, row.work, row.writer, row.style, score, row.number)
