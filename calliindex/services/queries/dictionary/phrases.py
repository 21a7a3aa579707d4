"""Finding a phrase, by looking around the instances of its rarest characters."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.services.queries.dictionary.hits import Match, prevailing
from calliindex.services.queries.dictionary.instances import Filters, instances
from calliindex.services.queries.dictionary.running_text import Letter, RunningText
from calliindex.store import features
from calliindex.store.models import Character

Keys = Sequence[str | None]
"""Folded characters. None stands for any."""
Anchor = tuple[float, int, int, str]
"""An instance's doubt, id, page's id and key."""

_LETTERS_A_MISREADING = 4
_LEAST_CHANCE, _LEAST_CHANCE_IN_A_PAIR = 0.001, 0.05
"""Of an alternative. In a pair, only one other character speaks for it."""
_BATCH = 200
_COUNTED = 2000
"""Characters with this many instances are equally common, so that choosing costs little."""


def find_phrase(session: Session, keys: Keys, filters: Filters) -> Iterator[Match]:
    """The least doubtful first, reading no further than the caller does."""
    text, wider = RunningText(session), replace(filters, style=None)
    places = _anchors(session, keys, wider)
    waiting: list[tuple[float, int, Match]] = []
    found = set()
    for doubt, id_, page_id, key in _prefetched(session, text, places, len(keys), wider):
        # A match is as doubtful as its anchor at least, so none to come can outrank these.
        while waiting and waiting[0][0] <= doubt:
            yield heapq.heappop(waiting)[2]
        for place in places[key]:
            letters = text.around(page_id, id_, place, len(keys) - place - 1)
            if len(letters) < len(keys) or letters[0].id in found:
                continue
            if _passes(letters, filters) and (match := _match(session, keys, letters)):
                found.add(letters[0].id)
                heapq.heappush(waiting, (match.doubt, len(found), match))
    yield from (match for *_, match in sorted(waiting))


def _prefetched(
    session: Session, text: RunningText, places: dict[str, list[int]], length: int, filters: Filters
) -> Iterator[Anchor]:
    """The instances of all these keys, the least doubtful first."""
    anchors = heapq.merge(*(_in_batches(session, key, filters) for key in places))
    every = [place for own in places.values() for place in own]
    while some := list(islice(anchors, _BATCH)):
        text.prefetch([one[1] for one in some], max(every), length - 1 - min(every))
        yield from some


def _in_batches(session: Session, key: str, filters: Filters) -> Iterator[Anchor]:
    """PostgreSQL may sort every instance for a query that has no limit."""
    query, order = instances(key, filters).limit(_BATCH), tuple_(Character.doubt, Character.id)
    rows = session.execute(query).all()
    while rows:
        yield from ((doubt, id_, page_id, key) for doubt, id_, page_id in rows)
        rows = session.execute(query.where(order > tuple(rows[-1][:2]))).all()


def _known(keys: Keys) -> int:
    return sum(key is not None for key in keys)


def _misreadings_allowed(keys: Keys) -> int:
    known = _known(keys)
    return min(known - 1, -(-known // _LETTERS_A_MISREADING))


def _anchors(session: Session, keys: Keys, filters: Filters) -> dict[str, list[int]]:
    """Places by key. One more than may be misread, so that any match has one of them right."""

    def count(key: str) -> int:
        some = instances(key, filters).limit(_COUNTED).subquery()
        return session.execute(select(func.count()).select_from(some)).scalar_one()

    counts = {key: count(key) for key in set(keys) if key}
    rarest = sorted((counts[key], place, key) for place, key in enumerate(keys) if key)
    places: dict[str, list[int]] = {}
    for _, place, key in rarest[: _misreadings_allowed(keys) + 1]:
        places.setdefault(key, []).append(place)
    return places


def _passes(letters: Sequence[Letter], filters: Filters) -> bool:
    """Predicted styles vary along a line, so a phrase has that of most of its characters."""
    if filters.writer_id and any(one.writer_id != filters.writer_id for one in letters):
        return False
    return not filters.style or prevailing(one.current_style for one in letters) == filters.style


def _match(session: Session, keys: Keys, letters: Sequence[Letter]) -> Match | None:
    pairs = list(zip(keys, letters, strict=True))
    differing = {one: key for key, one in pairs if key and key != one.search_key}
    is_pair = _known(keys) == 2
    least = _LEAST_CHANCE_IN_A_PAIR if is_pair else _LEAST_CHANCE
    # A person's text, or a reading that is so sure, leaves no room for an alternative.
    is_contradicted = any(one.search_key and (one.doubt or 0) < least for one in differing)
    if is_contradicted or len(differing) > _misreadings_allowed(keys):
        return None
    doubts = [1.0 if one.doubt is None else one.doubt for one in letters if one not in differing]
    may_skip = not is_pair
    stored = features.read(session, embedding_version(), [one.id for one in differing])
    for one, key in differing.items():
        chances = guesses_from([stored[one.id]]).folded(0) if one.id in stored else {}
        chance = chances.get(key, 0.0)
        if chance < least:
            if one.search_key or not may_skip:
                return None
            may_skip = False
        doubts.append(1 - chance)
    return Match(max(doubts), tuple(one.id for one in letters), len(differing))
