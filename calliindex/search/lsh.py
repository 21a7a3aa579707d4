"""Locality-sensitive hashing with random hyperplanes (Charikar, 2002).

Each table is sorted by key, as in LSH Forest (Bawa, Condie and Ganesan, 2005). The entries around
a query's place share the longest prefix with its key, so no bucket width needs to be tuned.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import (
    DIMENSIONS,
    SEED,
    Points,
    as_points,
    map_array,
    sample_rows,
    save_arrays,
)
from calliindex.search.shortlist import ShortlistIndex

TABLES = 32
WINDOW = 64
_KEY_BITS = 32
_NORMAL_SCALE = 64  # Integer normals keep projections exact in float32.
_TRAINING_POINTS = 8192
_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Tables:
    normals: NDArray[np.float32]
    """(tables, 128, 32)"""
    medians: NDArray[np.float32]
    """(tables, 32): each hyperplane halves the library."""
    keys: NDArray[np.uint32]
    """(tables, n), ascending."""
    ids: NDArray[np.uint32]
    """(tables, n), the point that has each key."""


def _hash(
    points: Points, normals: NDArray[np.float32], medians: NDArray[np.float32]
) -> NDArray[np.uint32]:
    """Keys of shape (tables, n), one bit for the side of each hyperplane."""
    keys = np.empty((len(normals), len(points)), np.uint32)
    for start in range(0, len(points), _CHUNK):
        rows = slice(start, start + _CHUNK)
        sides = points[rows].astype(np.float32) @ normals > medians[:, None]
        keys[:, rows] = np.packbits(sides).view(">u4").reshape(len(normals), -1)
    return keys


class LshIndex(ShortlistIndex):
    batch = 256

    def __init__(self, points: Points, tables: Tables) -> None:
        super().__init__(points)
        self._tables = tables

    @classmethod
    def build(cls, points: Points) -> Self:
        points = as_points(points)
        shape = (TABLES, DIMENSIONS, _KEY_BITS)
        gaussian = np.random.default_rng(SEED).standard_normal(shape, np.float32)
        normals = np.rint(gaussian * _NORMAL_SCALE)
        medians = np.zeros((TABLES, _KEY_BITS), np.float32)
        if len(points):
            medians = np.median(sample_rows(points, _TRAINING_POINTS) @ normals, axis=1)
        keys = _hash(points, normals, medians)
        ids = np.empty_like(keys)
        for table in range(TABLES):
            ids[table] = np.argsort(keys[table], kind="stable")
            keys[table] = keys[table, ids[table]]
        return cls(points, Tables(normals, medians, keys, ids))

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = Tables(*(map_array(folder, field.name) for field in fields(Tables)))
        return cls(map_array(folder, "points"), tables)

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_arrays(folder, **vars(self._tables))

    def _candidates(self, queries: Points, k: int) -> NDArray[np.int64]:
        tables = self._tables
        window = min(max(WINDOW, k), len(self))
        wanted = _hash(queries, tables.normals, tables.medians)
        found = []
        for keys, ids, key in zip(tables.keys, tables.ids, wanted, strict=True):
            first = np.clip(keys.searchsorted(key) - window // 2, 0, len(self) - window)
            found.append(ids[first[:, None] + np.arange(window)])
        candidates = np.sort(np.hstack(found), axis=1).astype(np.int64)
        candidates[np.diff(candidates, axis=1, prepend=-1) == 0] = -1
        return candidates
