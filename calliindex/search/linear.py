"""Exact search by comparing each query with every point."""

from pathlib import Path
from typing import Self

import faiss
import numpy as np

from calliindex.search.base import Index, Neighbours, Points, as_points

_CHUNK = 32_768


class LinearIndex(Index):
    """Exact at any batch size: every sum is an integer below 2**24, so float32 never rounds."""

    def __init__(self, points: Points) -> None:
        self._points = as_points(points)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(np.load(folder / "points.npy", mmap_mode="r"))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "points.npy", self._points)

    def __len__(self) -> int:
        return len(self._points)

    def _search(self, queries: Points, k: int) -> Neighbours:
        vectors = queries.astype(np.float32)
        best = faiss.ResultHeap(len(queries), k)
        for start in range(0, len(self), _CHUNK):
            chunk = self._points[start : start + _CHUNK].astype(np.float32)
            distances, ids = faiss.knn(vectors, chunk, min(k, len(chunk)))
            best.add_result(distances, ids + start)
        best.finalize()
        return Neighbours(best.D, best.I)
