"""An inverted file that can change cheaply: a large fixed layer, a small recent one, and a mask."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.search import ivf
from calliindex.search.base import Index, Neighbours, Points, as_points, map_array, save_arrays
from calliindex.search.buckets import Buckets
from calliindex.search.linear import scan
from calliindex.search.shortlist import rerank

COMPACT_AT_SHARE = 0.1
"""Build anew, with new centres, once this share of the fixed layer has been added or removed."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Effort:
    """How much harder than usual to search."""

    probe_factor: int = 1
    extra_candidates: int = 0


_USUAL = Effort()


@dataclass(frozen=True, eq=False)
class Layer:
    points: Points
    buckets: Buckets | None
    """None where there are so few points that they are scanned."""
    folder: Path | None = None

    @classmethod
    def build(cls, points: Points, bucket_factor: int = 1) -> Self:
        points = as_points(points)
        is_large = len(points) >= ivf.EXACT_BELOW
        return cls(points, ivf.bucket(points, bucket_factor) if is_large else None)

    @classmethod
    def load(cls, folder: Path) -> Self:
        points = map_array(folder, "points")
        return cls(points, Buckets.load(folder) if len(points) >= ivf.EXACT_BELOW else None, folder)

    def save(self, folder: Path) -> None:
        """A layer that is on disk already is linked, where the file system can do that."""
        if self.folder:
            try:
                shutil.copytree(self.folder, folder, copy_function=os.link)
                return
            except OSError:
                shutil.rmtree(folder, ignore_errors=True)
        save_arrays(folder, points=self.points)
        if self.buckets:
            self.buckets.save(folder)

    def search(
        self, queries: Points, k: int, bitmap: NDArray[np.uint8], effort: Effort
    ) -> Neighbours:
        """Search the points whose bit is set, of which there are at least k."""
        found, size = Neighbours.none(len(queries), k), len(self.points)
        if self.buckets:
            length = ivf.shortlist_length(size, k) + effort.extra_candidates
            probes = ivf.probe_count(size) * effort.probe_factor
            candidates = self.buckets.shortlist(queries.astype(np.float32), probes, length, bitmap)
            found = rerank(self.points, queries, candidates, k)
        short = found.ids[:, -1] < 0
        if short.any():
            allowed = np.unpackbits(bitmap, count=size, bitorder="little").view(bool)
            exact = scan(self.points, queries[short], k, allowed)
            found.distances[short], found.ids[short] = exact.distances, exact.ids
        return found


@dataclass(frozen=True, eq=False)
class LayeredIndex(Index):
    """Rows are numbered through both layers, and keep their numbers when others are removed."""

    fixed: Layer
    recent: Layer
    live: Mask
    """By row. Only these are ever found."""
    effort: Effort = _USUAL

    @classmethod
    def build(cls, points: Points, bucket_factor: int = 1) -> Self:
        fixed = Layer.build(points, bucket_factor)
        return cls(fixed, Layer.build(points[:0]), np.ones(len(points), bool))

    @classmethod
    def load(cls, folder: Path) -> Self:
        fixed, recent = Layer.load(folder / "fixed"), Layer.load(folder / "recent")
        return cls(fixed, recent, map_array(folder, "live"))

    def save(self, folder: Path) -> None:
        save_arrays(folder, live=self.live)
        self.fixed.save(folder / "fixed")
        self.recent.save(folder / "recent")

    def has_room(self, changed_rows: int) -> bool:
        """Whether to make a change of this size with `revised`, as opposed to building anew."""
        loose = len(self.recent.points) + len(self.live) - len(self) + changed_rows
        return self.fixed.buckets is not None and loose <= COMPACT_AT_SHARE * len(self.fixed.points)

    def revised(self, live: Mask, added: Points) -> Self:
        """The rows that are still `live`, and after them the added points."""
        recent = self.recent
        if len(added):
            recent = Layer.build(np.concatenate([recent.points, added]))
        return replace(self, recent=recent, live=np.concatenate([live, np.ones(len(added), bool)]))

    def __getitem__(self, rows: NDArray[np.intp]) -> Points:
        """The points in these rows, live or not."""
        size = len(self.fixed.points)
        points = np.empty((len(rows), self.fixed.points.shape[1]), np.uint8)
        points[rows < size] = self.fixed.points[rows[rows < size]]
        points[rows >= size] = self.recent.points[rows[rows >= size] - size]
        return points

    def __len__(self) -> int:
        return sum(count for *_, count in self._parts)

    @cached_property
    def _parts(self) -> list[tuple[Layer, int, NDArray[np.uint8], int]]:
        """Each layer with its first row, its bitmap and its count of live rows."""
        size = len(self.fixed.points)
        parts = [(self.fixed, 0, self.live[:size]), (self.recent, size, self.live[size:])]
        return [
            (layer, first, np.packbits(live, bitorder="little"), int(np.count_nonzero(live)))
            for layer, first, live in parts
        ]

    def _search(self, queries: Points, k: int) -> Neighbours:
        found = [
            (layer.search(queries, min(k, count), bitmap, self.effort), first)
            for layer, first, bitmap, count in self._parts
            if count
        ]
        distances = np.hstack([part.distances for part, _ in found])
        ids = np.hstack([part.ids + first for part, first in found])
        best = np.argsort(distances, axis=1, kind="stable")[:, :k]
        return Neighbours(np.take_along_axis(distances, best, 1), np.take_along_axis(ids, best, 1))


class Renumbered(Index):
    """The live rows of a layered index, numbered from 0 without gaps."""

    def __init__(self, index: LayeredIndex) -> None:
        self._index, self._rows = index, np.flatnonzero(index.live)

    def save(self, folder: Path) -> None:
        self._index.save(folder)

    def __len__(self) -> int:
        return len(self._rows)

    def _search(self, queries: Points, k: int) -> Neighbours:
        found = self._index.search(queries, k)
        return Neighbours(found.distances, self._rows.searchsorted(found.ids))
