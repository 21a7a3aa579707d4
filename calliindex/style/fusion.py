"""The default recogniser: the encoder, corrected by what the user's library knows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from calliindex.style.encoder import Encoding
from calliindex.style.examples import Examples, quantise, similarity
from calliindex.style.sift import Points
from calliindex.style.vote import SiftLibrary, Verdict, VoteRule
from calliindex.vocabulary import STYLES

__all__ = ["VERSION", "Examples", "Fusion", "quantise", "similarity"]

VERSION = 1
"""Changes whenever the same encoding and library would get another verdict."""

Table = NDArray[np.float64]


@dataclass(frozen=True)
class Fusion:
    sift: SiftLibrary | None = None
    examples: Examples | None = None
    rule: VoteRule = field(default_factory=VoteRule)

    @property
    def styles(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(STYLES + (self.examples.styles if self.examples else ())))

    def classify(self, encoding: Encoding, points: Sequence[Points]) -> list[Verdict]:
        """One verdict a character. Its confidence is its best score times `writing`."""
        styles = self.styles
        scores = np.zeros((len(encoding.writing), len(styles)))
        scores[:, : len(STYLES)] = np.exp(encoding.log_probabilities)
        if self.examples:
            ids, similarities = self.examples.nearest(encoding.embeddings, 10)
            places = np.array([styles.index(style) for style in self.examples.styles])
            weights = np.where(ids >= 0, np.exp((similarities - 0.9) / 0.03), 0)
            rows = np.arange(len(ids))[:, None]
            np.add.at(scores, (rows, places[self.examples.style_numbers[ids]]), weights)
        scores /= scores.sum(axis=1, keepdims=True)
        return [
            Verdict(
                styles[row.argmax()],
                float(row.max() * w),
                dict(zip(styles, row.tolist(), strict=True)),
            )
            for row, w in zip(scores, encoding.writing, strict=True)
        ]
