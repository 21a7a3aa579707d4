"""The user's labelled characters, as the encoder sees them."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.search.base import DIMENSIONS, Points, map_array, save_arrays
from calliindex.search.factory import build_index, load_index
from calliindex.vocabulary import STYLES, Search

_SCALE = 254
"""Steps to a unit. A byte then spans ±0.5, over five deviations of a unit vector's components."""
_COMPANIONS = 3
_CLUSTER = 9
_RULED_OUT = 0.05
_DOUBT = 2
"""Imagined examples that the encoder reads rightly, so that one odd label proves little."""
_SAVED = ("style_numbers", "closeness", "misread")


def quantise(embeddings: ArrayLike) -> Points:
    """(n, 128) embeddings of unit length as bytes, which the search indexes take."""
    steps = np.asarray(embeddings, np.float32).reshape(-1, DIMENSIONS) * _SCALE + 128
    return np.asarray(steps.round().clip(0, 255), np.uint8)


def similarity(squared_distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """The cosine of two embeddings, from the squared distance of their quantised forms."""
    return np.asarray(1 - squared_distances / (2 * _SCALE**2), np.float32).clip(-1, 1)


class Examples:
    """Labelled embeddings that can be searched."""

    def __init__(
        self,
        embeddings: ArrayLike,
        style_numbers: ArrayLike,
        styles: tuple[str, ...],
        log_probabilities: ArrayLike | None = None,
    ) -> None:
        """`style_numbers[i]` is the place in `styles` of the label of `embeddings[i]`.

        The encoder's (n, 5) `log_probabilities` show which labels it needs to be taught. Without
        them it is taken to agree with every label in one of its five styles.
        """
        points, numbers = quantise(embeddings), np.asarray(style_numbers, np.int32)
        if len(points) != len(numbers):
            raise ValueError("every example needs one style")
        self.styles = tuple(styles)
        self.style_numbers = numbers
        self._index = build_index(Search.IVF, points)
        around = self._index.search(points, 1 + _CLUSTER)
        self.closeness = similarity(around.distances[:, 1 : 1 + _COMPANIONS]).mean(axis=1)
        """(n,) each example's mean cosine to its three nearest others; a missing one counts -1."""
        self.misread = _misread(numbers, self.styles, log_probabilities, around.ids)
        """(n,) the share of the examples like this one whose label the encoder contradicts."""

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
        save_arrays(folder, **{name: getattr(self, name) for name in _SAVED})
        (folder / "styles.json").write_text(json.dumps(self.styles), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Memory-map what `save` wrote. A missing or cut file raises OSError or ValueError."""
        examples = cls.__new__(cls)
        examples.styles = tuple(json.loads((folder / "styles.json").read_text("utf-8")))
        examples._index = load_index(Search.IVF, folder)
        for name in _SAVED:
            setattr(examples, name, map_array(folder, name))
        return examples


def _misread(
    numbers: NDArray[np.int32],
    styles: tuple[str, ...],
    log_probabilities: ArrayLike | None,
    around: NDArray[np.int64],
) -> NDArray[np.float32]:
    """The share misread of an example's whole style, or of the cluster around it if that is more.

    Any large style has misread clusters along its edge. One is believed if the encoder rules its
    labels out, or as far as the style across the edge has examples to break up a chance cluster.
    """
    names = list(dict.fromkeys(STYLES + styles))
    labels = np.array([names.index(style) for style in styles], int)[numbers]
    chances = np.zeros((len(labels), len(names)))
    if log_probabilities is None:
        chances[:, : len(STYLES)] = labels[:, None] == np.arange(len(STYLES))
    else:
        chances[:, : len(STYLES)] = np.exp(np.reshape(log_probabilities, (-1, len(STYLES))))
    read, counts = chances.argmax(axis=1), np.bincount(labels, minlength=len(names))
    wrong = read != labels
    of_style = np.bincount(labels, wrong)[labels] / (counts[labels] + _DOUBT)
    ruled_out = chances[np.arange(len(labels)), labels] < _RULED_OUT
    believed = np.maximum(ruled_out, wrong * np.minimum(1, 2 * counts[read] / counts[labels]))
    alike = (around >= 0) & (labels[around] == labels[:, None])
    of_cluster = wrong * (alike * believed[around]).sum(axis=1) / (around.shape[1] + _DOUBT)
    return np.asarray(np.maximum(of_style, of_cluster), np.float32)
