"""Whose hand is this, whatever it wrote? Likelihood ratios from `local.describe` vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Vectors = Sequence[NDArray[np.float16]] | NDArray[np.float16]


@dataclass(frozen=True)
class Trials:
    """Cases of enrolled samples, scored by a model that saw neither them nor their characters."""

    count: int
    """Characters in each case."""
    scores: NDArray[np.float32]
    """(cases, cohort) on the scale of `LocalModel.scores`. The cohort is at most 300 writers."""
    truth: NDArray[np.intp]
    """(cases,) the column of each case's writer."""


@dataclass(frozen=True)
class LocalModel:
    writers: list[str]
    """Sorted."""
    means: NDArray[np.float32]
    trials: tuple[Trials, ...] = ()
    """Held-out scores by rising count; empty after `load`, or when nothing can be held out."""

    @classmethod
    def fit(
        cls, vectors: Vectors, writers: Sequence[str], characters: Sequence[str | None]
    ) -> Self:
        names, owner = np.unique(writers, return_inverse=True)
        rows = np.asarray(vectors, np.float32)[:, :-4]
        return cls(names.tolist(), np.stack([rows[owner == i].mean(0) for i in range(len(names))]))

    def scores(self, vectors: Vectors) -> NDArray[np.float64]:
        """(writers,) natural log-likelihood ratios of all the vectors together."""
        query = np.asarray(vectors, np.float64)[:, :-4].mean(0)
        distance = ((self.means - query) ** 2).sum(1)
        return np.asarray(distance.mean() - distance)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "writers.npy", self.writers)
        np.save(folder / "means.npy", self.means)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(np.load(folder / "writers.npy").tolist(), np.load(folder / "means.npy", "r"))
