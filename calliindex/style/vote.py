"""Name a character's style from the library points nearest to its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import Index
from calliindex.style.sift import Points


@dataclass(frozen=True)
class VoteRule:
    """The settings of the vote."""

    k: int = 20
    threshold: float = 0.3


@dataclass(frozen=True)
class Verdict:
    """A best guess; `style` is None only when there was nothing to vote with."""

    style: str | None
    confidence: float
    scores: dict[str, float]


@dataclass(frozen=True)
class SiftLibrary:
    """Kept points: `point_styles[i]` is the place in `styles` of the index's point i."""

    index: Index
    point_styles: NDArray[np.integer]
    styles: tuple[str, ...]

    def classify(self, characters: Sequence[Points], rule: VoteRule) -> list[Verdict]:
        """Return one verdict a character, from one batched search."""
        if not characters:
            return []
        ids = self.index.search(np.concatenate(characters), rule.k).ids
        near = np.where(ids >= 0, self.point_styles[ids], -1)
        counts = np.stack([(near == s).sum(1) for s in range(len(self.styles))], axis=1)
        shares = counts / np.bincount(self.point_styles, minlength=len(self.styles)).clip(1)
        verdicts = []
        for part in np.split(shares, np.cumsum([len(c) for c in characters])[:-1]):
            votes = np.bincount(part.argmax(1), minlength=len(self.styles)) + 1e-9
            scores = dict(zip(self.styles, (votes / votes.sum()).tolist(), strict=True))
            best = self.styles[votes.argmax()]
            verdicts.append(Verdict(best if len(part) else None, scores[best], scores))
        return verdicts
