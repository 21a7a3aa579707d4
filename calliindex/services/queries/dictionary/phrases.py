"""Finding a phrase, by looking around its anchors."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy.orm import Session

from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.services.queries.dictionary.anchors import BATCH, MISREAD, Keys, anchors
from calliindex.services.queries.dictionary.hits import Match, prevailing
from calliindex.services.queries.dictionary.instances import Filters
from calliindex.services.queries.dictionary.running_text import Letter, RunningText
from calliindex.store import features

_LETTERS_A_MISREADING = 3
_LEAST_CHANCE, _LEAST_CHANCE_IN_A_PAIR = 0.001, 0.05
"""Of an alternative. In a pair, only one other character speaks for it."""
_LARGEST_BATCH = 1000


def find_phrase(session: Session, keys: Keys, filters: Filters) -> Iterator[Match]:
    """The least doubtful first, reading little further than the caller does."""
    text, size = RunningText(session), BATCH
    places = anchors(session, keys, _misreadings_allowed(keys), replace(filters, style=None))
    waiting: list[tuple[float, tuple[int, ...], Match]] = []
    seen = set()
    while some := list(islice(places, size)):
        starts = [one.place for one in some]
        text.prefetch([one.id for one in some], max(starts), len(keys) - 1 - min(starts))
        runs = []
        for _, id_, page_id, place in some:
            letters = text.around(page_id, id_, place, len(keys) - place - 1)
            if len(letters) == len(keys) and letters[0].id not in seen:
                seen.add(letters[0].id)
                runs += [letters] if _passes(letters, filters) else []
        for match in _matches(session, keys, runs):
            heapq.heappush(waiting, (match.doubt, match.ids, match))
        # A match is as doubtful as its anchor at least, so none to come can outrank these.
        while waiting and waiting[0][0] <= some[-1].doubt:
            yield heapq.heappop(waiting)[2]
        size = min(2 * size, _LARGEST_BATCH)
    yield from (match for *_, match in sorted(waiting))


def _known(keys: Keys) -> int:
    return sum(key is not None for key in keys)


def _misreadings_allowed(keys: Keys) -> int:
    known = _known(keys)
    return min(known - 1, max(1, known // _LETTERS_A_MISREADING))


def _passes(letters: Sequence[Letter], filters: Filters) -> bool:
    """Predicted styles vary along a line, so a phrase has that of most of its characters."""
    if filters.writer_id and any(one.writer_id != filters.writer_id for one in letters):
        return False
    return not filters.style or prevailing(one.current_style for one in letters) == filters.style


def _matches(session: Session, keys: Keys, runs: Sequence[Sequence[Letter]]) -> Iterator[Match]:
    is_pair, allowed = _known(keys) == 2, _misreadings_allowed(keys)
    least, possible = _LEAST_CHANCE_IN_A_PAIR if is_pair else _LEAST_CHANCE, []
    for letters in runs:
        pairs = zip(keys, letters, strict=True)
        differing = {one: key for key, one in pairs if key and key != one.search_key}
        # A person's text, or a reading that is so sure, leaves no room for an alternative.
        is_contradicted = any(one.search_key and (one.doubt or 0) < least for one in differing)
        if len(differing) <= allowed and not is_contradicted:
            possible.append((letters, differing))
    ids = [one.id for _, differing in possible for one in differing]
    stored = features.read(session, embedding_version(), ids)
    guesses, rows = guesses_from(stored.values()), {id_: row for row, id_ in enumerate(stored)}
    for letters, differing in possible:
        chances = {
            one: guesses.folded(rows[one.id]).get(key, 0.0) if one.id in rows else 0.0
            for one, key in differing.items()
        }
        unlikely = [one for one, chance in chances.items() if chance < least]
        if len(unlikely) > (not is_pair) or any(one.search_key for one in unlikely):
            continue
        doubts = [1.0 if one.doubt is None else one.doubt for one in letters if one not in chances]
        doubts += [max(MISREAD, 1 - chance) for chance in chances.values()]
        yield Match(max(doubts), tuple(one.id for one in letters), len(differing))
