"""Exact search in a k-d tree (Bentley, 1975)."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import Points, map_array
from calliindex.search.shortlist import ShortlistIndex

_LEAF_SIZE = 32


class KdTreeIndex(ShortlistIndex):
    """SciPy's tree. Only pickle could store it, so loading builds it again."""

    def __init__(self, points: Points) -> None:
        from scipy.spatial import KDTree  # Slow to import, and no other index needs it.

        super().__init__(points)
        self._tree = KDTree(self._points, leafsize=_LEAF_SIZE, balanced_tree=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(map_array(folder, "points"))

    def _candidates(self, queries: Points, k: int) -> NDArray[np.int64]:
        _, ids = self._tree.query(queries, k)
        return np.asarray(ids, np.int64).reshape(len(queries), k)
