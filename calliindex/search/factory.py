"""Build or load an index by its kind."""

from pathlib import Path

from calliindex.search.base import Index, Points
from calliindex.search.ivf import IvfIndex
from calliindex.search.kdtree import KdTreeIndex
from calliindex.search.linear import LinearIndex
from calliindex.search.lsh import LshIndex
from calliindex.search.spectral import SpectralIndex
from calliindex.vocabulary import Search


def build_index(kind: Search, points: Points) -> Index:
    """Index the points, shape (n, 128). The index keeps the array, which must not change."""
    match kind:
        case Search.IVF:
            return IvfIndex.build(points)
        case Search.LINEAR:
            return LinearIndex(points)
        case Search.KDTREE:
            return KdTreeIndex(points)
        case Search.LSH:
            return LshIndex.build(points)
        case Search.SPECTRAL:
            return SpectralIndex.build(points)


def load_index(kind: Search, folder: Path) -> Index:
    """Open what `Index.save` wrote. A missing or cut file raises OSError or ValueError."""
    match kind:
        case Search.IVF:
            return IvfIndex.load(folder)
        case Search.LINEAR:
            return LinearIndex.load(folder)
        case Search.KDTREE:
            return KdTreeIndex.load(folder)
        case Search.LSH:
            return LshIndex.load(folder)
        case Search.SPECTRAL:
            return SpectralIndex.load(folder)
