"""Name a character's style from the library points nearest to its own.

Each point polls its k nearest kept points. Its confidence f is the leading style's share of the
poll, which is m / k when all neighbours count alike. Points with f > F then vote for the character.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import Searchable

if TYPE_CHECKING:  # A stored verdict is read without OpenCV or a network.
    from calliindex.style.published.sift import Points

Shares = NDArray[np.float64]
"""(points, styles): how each point's poll divides among the styles."""


@dataclass(frozen=True)
class VoteRule:
    """The settings of the vote."""

    k: int = 20
    threshold: float = 0.4
    """F: a point votes when its confidence is above this."""
    balance: float = 1.25
    """A neighbour counts 1 / (its style's kept points) ** balance; 0 makes no correction."""
    graded: bool = True
    """The r-th neighbour counts 1 / r, and a point divides its vote as its poll divided."""


LITERAL_RULE = VoteRule(k=10, threshold=0.5, balance=0, graded=False)
"""The vote as published: plain counts, and a point's whole vote goes to one style."""


@dataclass(frozen=True)
class Verdict:
    """A best guess. Without a point to ask or a point to answer, no style and no scores."""

    style: str | None
    confidence: float
    scores: dict[str, float]
    """By style; they sum to 1."""


@dataclass(frozen=True)
class SiftLibrary:
    """Kept points: `point_styles[i]` is the place in `styles` of the index's point i."""

    index: Searchable
    point_styles: NDArray[np.integer]
    styles: tuple[str, ...]

    def classify(self, characters: Sequence["Points"], rule: VoteRule) -> list[Verdict]:
        """Return one verdict a character, from one batched search."""
        if not characters:
            return []
        shares = self.poll(np.concatenate(characters), rule)
        ends = np.cumsum([len(points) for points in characters])
        return [character_vote(part, self.styles, rule) for part in np.split(shares, ends[:-1])]

    def poll(self, points: "Points", rule: VoteRule) -> Shares:
        """Return each point's shares. A row sums to 1, or to 0 if no neighbour was found."""
        tally = np.zeros((len(points), len(self.styles)))
        for rank, ids in enumerate(self.index.search(points, rule.k).ids.T, start=1):
            found = np.flatnonzero(ids >= 0)
            tally[found, self.point_styles[ids[found]]] += 1 / rank if rule.graded else 1
        tally /= self._kept.clip(1) ** rule.balance
        total = tally.sum(axis=1, keepdims=True)
        np.divide(tally, total, out=tally, where=total > 0)
        return tally

    @cached_property
    def _kept(self) -> NDArray[np.float64]:
        return np.bincount(self.point_styles, minlength=len(self.styles)).astype(np.float64)


def character_vote(shares: Shares, styles: Sequence[str], rule: VoteRule) -> Verdict:
    """Sum the votes of one character's confident points.

    When no point is confident, the mean poll gives the guess. Its confidence cannot exceed F.
    """
    shares = shares[shares.any(axis=1)]
    if len(shares) == 0:
        return Verdict(None, 0.0, {})
    votes = shares[shares.max(axis=1) > rule.threshold]
    if len(votes) == 0:
        votes = shares
    elif not rule.graded:
        votes = np.eye(len(styles))[votes.argmax(axis=1)]
    scores = dict(zip(styles, votes.mean(axis=0).tolist(), strict=True))
    best = max(scores, key=scores.__getitem__)
    return Verdict(best, scores[best], scores)
