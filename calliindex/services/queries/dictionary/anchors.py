"""Where a phrase may be: at the instances of its rarest pairs of characters, or single ones."""

import heapq
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select, tuple_
from sqlalchemy.orm import Session

from calliindex.services.queries.dictionary.instances import Filters, instances
from calliindex.store.models import Character
from calliindex.store.models.pages import END_OF_PAGE

Keys = Sequence[str | None]
"""Folded characters. None stands for any."""

BATCH = 64
MISREAD = 0.5
"""The least doubt of a match that takes a character for other than it was read."""
_COUNTED = 500
"""Parts with this many instances are equally common, so that choosing costs little."""


class Anchor(NamedTuple):
    doubt: float
    """No match that only this anchor finds is surer."""
    id: int
    page_id: int
    place: int
    """In the phrase."""


def anchors(session: Session, keys: Keys, misreadings: int, filters: Filters) -> Iterator[Anchor]:
    """The least doubtful first. Every match with so many misreadings, or fewer, has one."""

    def queries(part: range) -> list[Select[Any, int, int]]:
        first = instances(str(keys[part[0]]), filters)
        if len(part) == 1:
            return [first]
        return [first.where(Character.next_key == one) for one in (keys[part[1]], END_OF_PAGE)]

    @cache
    def count(part: range) -> int:
        some = queries(part)[0].limit(_COUNTED).subquery()
        return session.execute(select(func.count()).select_from(some)).scalar_one()

    singles = [range(at, at + 1) for at, key in enumerate(keys) if key]
    pairs = [range(one.start, one.stop + 1) for one in singles if any(keys[one.stop :][:1])]
    # One more part than may be misread, with no character in two, so that one of them is right.
    apart: list[range] = []
    for pair in pairs:
        if len(apart) < len(singles) - misreadings - 1 and not (apart and pair.start in apart[-1]):
            apart.append(pair)
    left = [one for one in singles if not any(one.start in pair for pair in apart)]
    if len(apart) <= misreadings:
        apart += sorted(left, key=count)[: misreadings + 1 - len(apart)]
    apart = sorted(apart, key=count)[: misreadings + 1] if len(apart) > misreadings + 1 else apart
    exact = apart[0] if len(apart[0]) == 2 or not pairs else pairs[0]
    least = dict.fromkeys(apart, MISREAD) | {exact: float("-inf")}
    return heapq.merge(
        *(
            _in_batches(session, query, part.start, doubt)
            for part, doubt in least.items()
            for query in queries(part)
        ),
        key=lambda one: one.doubt,
    )


def _in_batches(
    session: Session, query: Select[Any, int, int], place: int, least: float
) -> Iterator[Anchor]:
    """PostgreSQL may sort every instance for a query that has no limit."""
    order, size = tuple_(Character.doubt, Character.id), BATCH
    rows = session.execute(query.limit(size)).all()
    while True:
        yield from (Anchor(max(doubt, least), id_, page_id, place) for doubt, id_, page_id in rows)
        if len(rows) < size:
            return
        size = min(4 * size, 4096)
        rows = session.execute(query.where(order > tuple(rows[-1][:2])).limit(size)).all()
