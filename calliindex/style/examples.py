"""The user's labelled characters, and how alike another must be for each to vote on it.

An example's threshold depends on its nearest examples alone, so a new label moves few others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.search.base import DIMENSIONS, Points
from calliindex.search.linear import LinearIndex
from calliindex.style.encoding import Encoding
from calliindex.vocabulary import STYLES

CLUSTER = 10
"""The nearest examples that set one's threshold, itself among them."""

_SCALE = 254
"""Steps to a unit. A byte then spans ±0.5, over five deviations of a unit vector's components."""
_COMPANIONS = 3
"""The nearest others, whose mean cosine measures how dense the examples are there."""
_NEAR_COPY = 0.92
_MARGIN = 0.09
"""Where the encoder needs no help, a threshold is this far above that mean, and `_NEAR_COPY`."""
_LOWEST_THRESHOLD = 0.7
"""Under one in a hundred characters of other works is more alike than this."""
_HIGHEST_THRESHOLD = 0.95
"""Below 1, so that an example always decides its own picture."""
_UNLIKELY = 1 / len(STYLES)
"""A label is misread below this probability. Counting near misses too did harm."""
_PRIOR = 2
"""Imagined examples that the encoder reads rightly, so that one odd label proves little."""
_RAMP = (0.3, 0.7)
"""The shares misread between which a threshold falls from near copies to the whole hand."""

Rows = NDArray[np.int64]
Cosines = NDArray[np.float32]


def quantise(embeddings: ArrayLike) -> Points:
    """(n, 128) embeddings of unit length as bytes, which the search indexes take."""
    steps = np.asarray(embeddings, np.float32).reshape(-1, DIMENSIONS) * _SCALE + 128
    return np.asarray(steps.round().clip(0, 255), np.uint8)


def similarity(squared_distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """The cosine of two embeddings, from the squared distance of their quantised forms."""
    return np.asarray(1 - squared_distances / (2 * _SCALE**2), np.float32).clip(-1, 1)


def squared_distance(cosines: NDArray[np.float64]) -> NDArray[np.float64]:
    """The inverse of `similarity`, and a step more for its rounding."""
    return (1 - cosines) * 2 * _SCALE**2 + 1


@dataclass(frozen=True)
class Nearest:
    """The examples nearest to m characters, nearest first. All are (m, k)."""

    ids: Rows
    cosines: Cosines
    """Both are -1 where there is no example."""
    styles: NDArray[np.str_]
    works: Rows
    thresholds: NDArray[np.float64]

    @classmethod
    def of(
        cls,
        ids: Rows,
        cosines: Cosines,
        known: ArrayLike,
        styles: ArrayLike,
        works: ArrayLike,
        thresholds: ArrayLike,
    ) -> Self:
        """From a search's results, and the columns of the examples with the sorted ids `known`."""
        rows = rows_of(ids, known)
        return cls(
            np.where(rows < 0, -1, ids),
            np.where(rows < 0, -1, cosines),
            np.append(np.asarray(styles, str), "")[rows],
            np.append(np.asarray(works, np.int64), 0)[rows],
            np.append(thresholds, _HIGHEST_THRESHOLD)[rows],
        )


class ExampleSearch(Protocol):
    def nearest(self, embeddings: ArrayLike, k: int) -> Nearest: ...


class Examples:
    """Examples in memory, searched exactly."""

    def __init__(
        self, encoding: Encoding, styles: Sequence[str], works: Sequence[int] | None = None
    ) -> None:
        """Without `works`, each is a work of its own. No work is numbered 0."""
        points = quantise(encoding.embeddings)
        if len(points) != len(styles):
            raise ValueError("every example needs one style")
        self._index = LinearIndex(points)
        self.styles, self.ids = np.array(styles, str), np.arange(len(points))
        self.works = self.ids + 1 if works is None else np.array(works)
        found = self._index.search(points, CLUSTER)
        self.thresholds = thresholds(
            self.styles,
            encoding.log_probabilities,
            self.ids,
            found.ids,
            similarity(found.distances),
        )

    def nearest(self, embeddings: ArrayLike, k: int) -> Nearest:
        found = self._index.search(quantise(embeddings), k)
        cosines = similarity(found.distances)
        return Nearest.of(found.ids, cosines, self.ids, self.styles, self.works, self.thresholds)


def rows_of(ids: Rows, known: ArrayLike) -> Rows:
    """Where each id is in the sorted `known`, or -1."""
    known = np.asarray(known, np.int64)
    return np.where(np.isin(ids, known), known.searchsorted(ids), -1)


def thresholds(
    styles: NDArray[np.str_],
    log_probabilities: NDArray[np.float32],
    chosen: Rows,
    clusters: Rows,
    cosines: Cosines,
) -> NDArray[np.float64]:
    """The cosine at which each chosen example's vote is as strong as the encoder's whole opinion.

    It is higher where examples are dense, so a thousand of one style reach no further than a few.
    It is lower where the encoder misreads most labels, as it does all those of an added style.

    `styles` and (n, 5) `log_probabilities` describe n examples. `chosen` is m of their rows, and
    `clusters` the (m, CLUSTER) rows nearest to those, padded with -1, at these `cosines`.
    """
    is_label = styles[:, None] == np.array(STYLES)
    chance = (np.exp(log_probabilities) * is_label).sum(axis=1)
    is_wrong = ~is_label[np.arange(len(styles)), log_probabilities.argmax(axis=1)]
    alike = (clusters >= 0) & (styles[clusters] == styles[chosen, None])
    misread = (alike & (chance < _UNLIKELY)[clusters]).sum(axis=1)
    among = np.where(is_label[chosen].any(axis=1), CLUSTER, misread)
    need = is_wrong[chosen] * np.interp(misread / (among + _PRIOR), _RAMP, (0, 1))
    density = cosines[:, 1 : 1 + _COMPANIONS].mean(axis=1, dtype=float)
    low, high = np.maximum(_LOWEST_THRESHOLD, density), np.maximum(_NEAR_COPY, density + _MARGIN)
    return np.asarray(np.minimum(need * low + (1 - need) * high, _HIGHEST_THRESHOLD))
