"""Exact search by comparing each query with every point."""

from pathlib import Path
from typing import Self

import faiss
import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import Index, Neighbours, Points, as_points, map_array, save_arrays

_CHUNK = 1024


def scan(
    points: Points, queries: Points, k: int, allowed: NDArray[np.bool_] | None = None
) -> Neighbours:
    """The k nearest points by |q - x|^2 = |q|^2 + (-2q, 1) . (x, |x|^2); ties go to the lower id.

    Every partial sum is an integer of size below 2**24, so float32 never rounds, in whatever
    order BLAS adds. `faiss.knn` leaves BLAS unused for the few points of one character, and is
    then several times slower.
    """
    vectors = queries.astype(np.float32)
    left = np.column_stack([-2 * vectors, np.ones(len(vectors), np.float32)])
    best = faiss.ResultHeap(len(queries), k)
    for start in range(0, len(points), _CHUNK):
        ids = np.arange(start, min(start + _CHUNK, len(points)))
        if allowed is not None and not len(ids := ids[allowed[ids]]):
            continue
        chunk = points.take(ids, axis=0).astype(np.float32)
        partial = left @ np.column_stack([chunk, np.vecdot(chunk, chunk)]).T
        # Late chunks improve few rows, and finding those is cheaper than feeding every heap.
        rows = np.flatnonzero(partial.min(axis=1) < best.D[:, 0])
        best.add_result_subset(rows, partial[rows], ids)
    best.finalize()
    return Neighbours(best.D + np.vecdot(vectors, vectors)[:, None], best.I)


class LinearIndex(Index):
    """The points themselves."""

    batch = 1024

    def __init__(self, points: Points) -> None:
        self._points = as_points(points)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(map_array(folder, "points"))

    def save(self, folder: Path) -> None:
        save_arrays(folder, points=self._points)

    def __len__(self) -> int:
        return len(self._points)

    def _search(self, queries: Points, k: int) -> Neighbours:
        return scan(self._points, queries, k)
