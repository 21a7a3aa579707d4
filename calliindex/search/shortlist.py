"""Search in two steps: propose candidates cheaply, then rank them by their exact distances."""

from abc import abstractmethod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import Index, Neighbours, Points, as_points, save_arrays
from calliindex.search.linear import scan

_CANDIDATES_IN_CACHE = 1024
_ID_BITS = 38
_LAST = np.iinfo(np.int64).max


def rerank(points: Points, queries: Points, candidates: NDArray[np.int64], k: int) -> Neighbours:
    """The k nearest of each query's candidates, (m, c) with c >= k; ties go to the lower id.

    A row holds no id twice, and -1 where there is no candidate.
    """
    distances = np.empty(candidates.shape, np.float32)
    vectors = queries.astype(np.float32)[:, None]
    step = max(1, _CANDIDATES_IN_CACHE // candidates.shape[1])
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        differences = points.take(candidates[rows], axis=0).astype(np.float32)
        differences -= vectors[rows]
        distances[rows] = np.vecdot(differences, differences)
    keys = np.where(candidates < 0, _LAST, distances.astype(np.int64) << _ID_BITS | candidates)
    keys = np.sort(keys, axis=1)[:, :k]
    return Neighbours(
        np.where(keys == _LAST, np.inf, keys >> _ID_BITS).astype(np.float32),
        np.where(keys == _LAST, -1, keys & (1 << _ID_BITS) - 1),
    )


class ShortlistIndex(Index):
    """An index that may miss a neighbour but never misstates a distance."""

    def __init__(self, points: Points) -> None:
        self._points = as_points(points)

    @abstractmethod
    def _candidates(self, queries: Points, k: int) -> NDArray[np.int64]:
        """Likely neighbours, in the form that `rerank` takes."""

    def _search(self, queries: Points, k: int) -> Neighbours:
        found = rerank(self._points, queries, self._candidates(queries, k), k)
        short = found.ids[:, -1] < 0
        if short.any():
            exact = scan(self._points, queries[short], k)
            found.distances[short], found.ids[short] = exact.distances, exact.ids
        return found

    def __len__(self) -> int:
        return len(self._points)

    def save(self, folder: Path) -> None:
        save_arrays(folder, points=self._points)
