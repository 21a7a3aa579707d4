"""One answer for a character, a page or a work, from the verdicts on its characters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from calliindex.vocabulary import Role

if TYPE_CHECKING:  # The vote's module loads OpenCV and FAISS.
    from calliindex.style.published.vote import Verdict

UNCERTAIN_BELOW = 0.7

_FLOOR = 0.01
"""Added to every score, so that no one character can veto a style."""
_CORRELATION = 0.25
"""How alike the errors on characters of one hand are."""
_SWITCH = 10.0
"""The evidence, in nats, that a change of style along the text must bring."""
_SHORTEST_RUN = 5

Table = NDArray[np.float64]


@dataclass(frozen=True)
class Summary:
    style: str | None
    """The best guess; None only when there is no writing."""
    confidence: float
    scores: dict[str, float]
    """By style; they sum to 1."""
    uncertain: bool
    mixed: dict[str, int]
    """Characters by style, most first. Empty unless the text has runs in different styles."""


def combine_by_role(characters: Iterable[tuple[str, "Verdict"]]) -> Summary:
    """Of a page or a work, from each character's role and verdict.

    Captions, which are mostly print and watermarks, and stamps count for nothing.
    """
    listed = list(characters)
    return combine(
        [verdict for role, verdict in listed if role == Role.MAIN],
        [verdict for role, verdict in listed if role in (Role.COLOPHON, Role.NOTE)],
    )


def combine(verdicts: Sequence["Verdict"], asides: Sequence["Verdict"] = ()) -> Summary:
    """Sum up verdicts that are in reading order. Asides count towards `mixed` only."""
    verdicts = [verdict for verdict in verdicts if verdict.scores]
    asides = [verdict for verdict in asides if verdict.scores]
    if not verdicts:
        return Summary(None, 0.0, {}, True, {})
    styles = list(dict.fromkeys(s for verdict in verdicts + asides for s in verdict.scores))
    scores, writing = _tables(verdicts, styles)
    pooled = _pool(scores, writing)
    is_writing = _is_writing(writing)
    confidence = float(pooled.max()) * is_writing
    runs = Counter(styles[place] for place in _runs(*_tables(verdicts + asides, styles)))
    runs = Counter({style: count for style, count in runs.items() if count >= _SHORTEST_RUN})
    return Summary(
        verdicts[0].style if len(verdicts) == 1 else styles[pooled.argmax()],
        confidence,
        dict(zip(styles, pooled.tolist(), strict=True)),
        confidence < UNCERTAIN_BELOW,
        dict(runs.most_common()) if len(runs) > 1 and is_writing > 0.5 else {},
    )


def _tables(verdicts: Sequence["Verdict"], styles: Sequence[str]) -> tuple[Table, Table]:
    """(n, styles) scores, and (n,) how surely each character is writing.

    The latter is confidence over best score, which is 1 for methods that never doubt it.
    """
    scores = np.array([[verdict.scores.get(s, 0.0) for s in styles] for verdict in verdicts])
    confidences = np.array([verdict.confidence for verdict in verdicts])
    return scores, (confidences / scores.max(axis=1)).clip(1e-9, 1)


def _is_writing(writing: Table) -> float:
    """The mean, with its odds raised to at most the second power: a few stray marks do no harm."""
    share, power = writing.mean(), 2 - 1 / len(writing)
    return float(share**power / (share**power + (1 - share) ** power))


def _pool(scores: Table, writing: Table) -> Table:
    """The scores' geometric mean, raised to the number of independent characters they are worth.

    That is n / (1 + (n - 1) ρ) for n characters whose errors correlate by ρ (Kish, 1965), so no
    page, however long, counts for more than 1 / ρ.
    """
    if len(scores) == 1:
        return np.asarray(scores[0])
    count = writing.sum() ** 2 / (writing**2).sum()
    independent = count / (1 + (count - 1) * _CORRELATION)
    odds = np.exp(independent * np.average(np.log(scores + _FLOOR), axis=0, weights=writing))
    return np.asarray(odds / odds.sum())


def _runs(scores: Table, writing: Table) -> list[int]:
    """Each character's style on the likeliest path through the text (Viterbi, 1967)."""
    evidence = writing[:, None] * np.log(scores + _FLOOR)
    totals = evidence.copy()
    for row in range(1, len(totals)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - _SWITCH)
    path = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        stays = before[path[-1]] >= before.max() - _SWITCH
        path.append(path[-1] if stays else int(before.argmax()))
    return path[::-1]
