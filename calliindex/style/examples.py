"""The user's labelled characters, as the encoder sees them."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.search.base import DIMENSIONS, Index, Points, map_array, save_arrays
from calliindex.search.factory import build_index, load_index
from calliindex.vocabulary import Search

_SCALE = 254
"""Steps to a unit. A byte then spans ±0.5, over five deviations of a unit vector's components."""


def quantise(embeddings: ArrayLike) -> Points:
    """(n, 128) embeddings of unit length as bytes, which the search indexes take."""
    steps = np.asarray(embeddings, np.float32).reshape(-1, DIMENSIONS) * _SCALE + 128
    return np.asarray(steps.round().clip(0, 255), np.uint8)


def similarity(squared_distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """The cosine of two embeddings, from the squared distance of their quantised forms."""
    return np.asarray(1 - squared_distances / (2 * _SCALE**2), np.float32).clip(-1, 1)


class Examples:
    """(n, 128) embeddings; `style_numbers[i]` is the place in `styles` of the i-th one's label."""

    def __init__(
        self, embeddings: ArrayLike | Index, style_numbers: ArrayLike, styles: tuple[str, ...]
    ) -> None:
        self._index = (
            embeddings
            if isinstance(embeddings, Index)
            else build_index(Search.IVF, quantise(embeddings))
        )
        self.style_numbers = np.asarray(style_numbers, np.int32)
        self.styles = tuple(styles)
        if len(self._index) != len(self.style_numbers):
            raise ValueError("every example needs one style")

    def __len__(self) -> int:
        return len(self.style_numbers)

    def nearest(
        self, embeddings: ArrayLike, k: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """(m, k) rows and cosines, nearest first. With fewer than k examples, both end in -1."""
        found = self._index.search(quantise(embeddings), k)
        return found.ids, similarity(found.distances)

    def save(self, folder: Path) -> None:
        """Write the examples into a folder of their own, creating that if need be."""
        self._index.save(folder)
        save_arrays(folder, style_numbers=self.style_numbers)
        (folder / "styles.json").write_text(json.dumps(self.styles), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Memory-map what `save` wrote. A missing or cut file raises OSError or ValueError."""
        styles = json.loads((folder / "styles.json").read_text("utf-8"))
        return cls(load_index(Search.IVF, folder), map_array(folder, "style_numbers"), styles)
