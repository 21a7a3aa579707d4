"""Build or load an index by its kind."""

from pathlib import Path

from calliindex.search.base import Index, Points
from calliindex.search.linear import LinearIndex
from calliindex.vocabulary import Search


def build_index(kind: Search, points: Points) -> Index:
    """Index the points, shape (n, 128)."""
    return LinearIndex(points)


def load_index(kind: Search, folder: Path) -> Index:
    """Open an index that `Index.save` wrote."""
    return LinearIndex.load(folder)
