"""Putting a typed text on a run of glyphs.

Long exact matches are anchors, as in patience diff. Between them, a pair hidden Markov model with
affine gaps gives each pairing's posterior, and only the sure pairings are kept.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from calliindex.text.guesses import Guesses
from calliindex.text.variants import fold

Indices = NDArray[np.intp]
Logs = NDArray[np.float64]

_SURE = 0.8
_CLEAR = 0.9
"""From this chance on, a glyph that is read otherwise than it was typed is a disagreement."""
_LEGIBLE = 0.75
"""The sum of a glyph's guesses from which they are expected to hold the right one."""
_CHANGED = 0.03
"""The chance that a glyph's guesses say nothing of what was typed for it."""
_OPEN, _EXTEND = np.log([[[1.0], [1e-3]], [[0.02], [0.5]]])
"""The weights of a gap and of each character in it: for slips, and for whole passages."""
_LEAST_EVIDENCE = np.log(10)
_UNSEEN = 200
"""Added to a text's length, so that no character of a short text passes for a common one."""
_ANCHOR = 5
_MOST_CELLS, _NARROWEST_BAND = 1_000_000, 32
_UNKNOWN, _UNTYPED = -1, -2


@dataclass(frozen=True)
class Difference:
    """Glyphs, and what was typed in their place. Either may be empty."""

    glyphs: range
    typed: range
    is_placed: bool = False
    """Whether it is one glyph, surely placed, that clearly reads as something else."""


@dataclass(frozen=True)
class Alignment:
    places: list[int | None]
    """For each glyph, its index in the text if that is sure."""
    differences: list[Difference]


@dataclass(frozen=True)
class _Pairing:
    """Characters are numbered by their folded form."""

    typed: Indices
    shares: Logs
    """How common each typed character is."""
    guessed: Indices
    chances: NDArray[np.float32]

    def hits(self, glyphs: Indices, places: Indices) -> Logs:
        """The chance that each glyph is the character typed at its place. Both broadcast."""
        typed = self.typed[places]
        found = np.zeros(typed.shape)
        for guessed, chances in zip(self.guessed[glyphs].T, self.chances[glyphs].T, strict=True):
            found += chances.T * (typed == guessed.T)
        return found

    def scores(self, glyphs: Indices, places: Indices) -> Logs:
        """Log likelihood ratios, against the glyph being any character at all."""
        unguessed = (1 - self.chances[glyphs].sum(axis=-1)).clip(0)
        ratios = unguessed + self.hits(glyphs, places) / self.shares[places]
        scores = np.log(_CHANGED + (1 - _CHANGED) * ratios)
        return np.where(self.typed[places] == _UNKNOWN, 0, scores)


def align(characters: Sequence[str | None], guesses: Guesses) -> Alignment:
    """None is an unknown character. A text of the right length is taken in order, unless the
    glyphs speak against that."""
    pairing, count, length = _pairing(characters, guesses), len(guesses), len(characters)
    places = np.full(count, -1)
    for (row, column), (end_row, end_column) in pairwise(
        [(-1, -1), *_anchors(pairing), (count, length)]
    ):
        if end_row < count:
            places[end_row] = end_column
        if end_row - row > 1 and end_column - column > 1:
            is_level = count == length and (row, end_row) == (column, end_column)
            between = range(row + 1, end_row), range(column + 1, end_column)
            places[row + 1 : end_row] = _place(pairing, *between, is_level)
    _drop_doubtful_runs(pairing, places)
    return Alignment(
        [None if place < 0 else place for place in places.tolist()],
        list(_differences(pairing, places)),
    )


def _pairing(characters: Sequence[str | None], guesses: Guesses) -> _Pairing:
    keys = {one: fold(one) for one in set(characters) if one}
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    typed = np.array([numbers[keys[one]] if one else _UNKNOWN for one in characters], np.intp)
    forms, where = np.unique(guesses.forms, return_inverse=True)
    guessed = np.array([numbers.get(fold(chr(one)), _UNTYPED) for one in forms.tolist()], np.intp)
    shares = np.bincount(typed + 1)[typed + 1] / (len(typed) + _UNSEEN)
    return _Pairing(typed, shares, guessed[where].reshape(guesses.forms.shape), guesses.chances)


def _anchors(pairing: _Pairing) -> list[tuple[int, int]]:
    """The middles of phrases that occur once in the text and once in the best guesses."""
    best = np.where(pairing.chances[:, 0] > 0, pairing.guessed[:, 0], _UNTYPED)
    read, typed = _lone_phrases(best.tolist()), _lone_phrases(pairing.typed.tolist())
    return _longest_chain([(row, typed[one]) for one, row in read.items() if one in typed])


def _lone_phrases(run: list[int]) -> dict[tuple[int, ...], int]:
    phrases = list(zip(*(run[start:] for start in range(_ANCHOR)), strict=False))
    counts = Counter(phrases)
    return {one: at for at, one in enumerate(phrases, _ANCHOR // 2) if counts[one] == 1}


def _longest_chain(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Of pairs whose first members rise, the most whose second members do too."""
    ends: list[int] = []
    depths = []
    for _, column in pairs:
        depths.append(depth := bisect_left(ends, column))
        ends[depth : depth + 1] = [column]
    chain: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _place(pairing: _Pairing, glyphs: range, typed: range, is_level: bool) -> Indices:
    """Each glyph's place, or -1. A long stretch is searched only in a band about its diagonal."""
    rows, length = np.arange(glyphs.start, glyphs.stop), len(typed)
    width = min(length, max(_MOST_CELLS // len(rows), _NARROWEST_BAND))
    middles = (np.arange(len(rows)) + 0.5) * length / len(rows)
    starts = (middles - width / 2).clip(0, length - width).astype(np.intp)
    scores = pairing.scores(rows[:, None], typed.start + starts[:, None] + np.arange(width))
    if is_level:
        _, best = _forward(scores, starts, length, np.maximum)
        if best < pairing.scores(rows, rows).sum() + 1e-4:
            return rows
    before, total = _forward(scores, starts, length, np.logaddexp)
    after, _ = _forward(scores[::-1, ::-1], (length - width - starts)[::-1], length, np.logaddexp)
    posterior = before + scores + after[::-1, ::-1] - total
    likeliest = typed.start + starts + posterior.argmax(axis=1)
    return np.where(posterior.max(axis=1) >= np.log(_SURE), likeliest, -1)


def _forward(scores: Logs, starts: Indices, length: int, add: np.ufunc) -> tuple[Logs, float]:
    """The weight of all that leads up to each pairing, and of all whole paths.

    With `np.maximum`, it is that of the best. The cost of skipped text is kept out of `gaps`, so
    that skipping it is a running sum.
    """
    width = scores.shape[1]
    before, columns = np.empty_like(scores), np.arange(width + 1)
    gaps, at = np.repeat(_OPEN, width + 1, axis=1), 0
    skipped = _EXTEND * columns
    for row, start in enumerate(starts.tolist()):
        if start != at:
            gaps = gaps[:, np.minimum(columns + start - at, width)] + _EXTEND * (start - at)
            at = start
        before[row] = add(*(gaps + skipped)[:, :-1])
        opened = add.accumulate(before[row] + scores[row] + _OPEN - skipped[:, 1:], axis=1)
        gaps += _EXTEND
        add(gaps[:, 1:], opened, out=gaps[:, 1:])
    return before, float(add(*(gaps[:, -1] + _EXTEND[:, 0] * (length - at))))


def _drop_doubtful_runs(pairing: _Pairing, places: Indices) -> None:
    """Those that legible glyphs contradict, and, unless the whole text simply fits, those that
    no glyph bears out."""
    rows = np.flatnonzero(places >= 0)
    columns = places[rows]
    offsets = columns - rows
    runs = np.cumsum(np.diff(offsets, prepend=offsets[:1]) != 0)
    is_hit = pairing.hits(rows, columns) > 0
    is_legible = pairing.chances[rows].sum(axis=1) >= _LEGIBLE
    misses = np.bincount(runs, is_legible & ~is_hit & (pairing.typed[columns] != _UNKNOWN))
    is_doubtful = (misses > 2 * np.bincount(runs, is_hit)) & (
        misses >= np.maximum(2, np.bincount(runs) / 4)
    )
    if not len(rows) == len(places) == len(pairing.typed):
        is_doubtful |= np.bincount(runs, pairing.scores(rows, columns).clip(0)) < _LEAST_EVIDENCE
    places[rows[is_doubtful[runs]]] = -1


def _differences(pairing: _Pairing, places: Indices) -> Iterator[Difference]:
    rows = np.flatnonzero(places >= 0)
    is_other = (pairing.chances[rows, 0] >= _CLEAR) & (pairing.typed[places[rows]] != _UNKNOWN)
    changed = set(rows[is_other & (pairing.hits(rows, places[rows]) == 0)].tolist())
    pairs = zip(rows.tolist(), places[rows].tolist(), strict=True)
    for (row, column), (next_row, next_column) in pairwise(
        [(-1, -1), *pairs, (len(places), len(pairing.typed))]
    ):
        if row in changed:
            yield Difference(range(row, row + 1), range(column, column + 1), is_placed=True)
        if next_row - row > 1 or next_column - column > 1:
            yield Difference(range(row + 1, next_row), range(column + 1, next_column))
