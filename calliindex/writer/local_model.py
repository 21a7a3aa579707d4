"""Whose hand is this, whatever it wrote? Likelihood ratios from `local.describe` vectors."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.writer.local import FRAME, TEXTURE
from calliindex.writer.local_discriminant import Discriminant, Prior, Vectors

TEXT_AXES = "local_text.npy"
"""How texture varies with the character alone. ops/train_writer_text.py makes the file."""

_FRAME_PRIOR = Prior(FRAME, 1.0, 0.1, np.zeros((0, FRAME.stop - FRAME.start), np.float32))
_FRAME_WEIGHT = 0.7  # Texture already tells part of the size, through the width of strokes.
_FOLDS = 3
_COHORT = 300
_MOST_REHEARSED = 9000
_COUNTS = (1, 2, 3, 5, 9, 16)
_CASES = 300  # For each fold and count.


@dataclass(frozen=True)
class Trials:
    """Cases of enrolled samples, scored by a model that saw neither them nor their characters."""

    count: int
    """Different characters in each case."""
    scores: NDArray[np.float32]
    """(cases, cohort) on the scale of `LocalModel.scores`. The cohort is at most 300 writers."""
    truth: NDArray[np.intp]
    """(cases,) the column of each case's writer."""


@dataclass(frozen=True)
class LocalModel:
    writers: list[str]
    """Sorted."""
    texture: Discriminant
    frame: Discriminant
    trials: tuple[Trials, ...] = ()
    """Held-out scores by rising count; empty after `load`, or when nothing can be held out."""

    @classmethod
    def fit(
        cls,
        vectors: Vectors,
        writers: Sequence[str],
        characters: Sequence[str | None] | None = None,
    ) -> Self:
        """Learn from one or more vectors. Given their `characters`, also run the `trials`."""
        if not len(vectors) == len(writers) > 0:
            raise ValueError("Fitting needs at least one vector, and a writer for each.")
        places = {name: place for place, name in enumerate(sorted(set(writers)))}
        owners = np.array([places[name] for name in writers])
        model = cls(
            list(places),
            Discriminant.fit(vectors, owners, len(places), _texture_prior()),
            Discriminant.fit(vectors, owners, len(places), _FRAME_PRIOR),
        )
        if characters is None:
            return model
        return replace(model, trials=_trials(vectors, owners, characters))

    def scores(self, vectors: Vectors) -> NDArray[np.float64]:
        """(writers,) natural log-likelihood ratios of all the vectors together, uncalibrated.

        The frame counts only between framed vectors and writers who enrolled some.
        """
        rows = np.asarray(vectors, np.float32).reshape(len(vectors), FRAME.stop)
        frame = self.frame.scores(rows[:, FRAME])
        return self.texture.scores(rows[:, TEXTURE]) + _FRAME_WEIGHT * frame

    def save(self, folder: Path) -> None:
        self.texture.save(folder / "texture")
        self.frame.save(folder / "frame")
        (folder / "writers.json").write_text(json.dumps(self.writers), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        writers = json.loads((folder / "writers.json").read_text(encoding="utf-8"))
        texture, frame = (Discriminant.load(folder / part) for part in ("texture", "frame"))
        return cls(writers, texture, frame)


@cache
def _texture_prior() -> Prior:
    with files("calliindex.writer").joinpath(TEXT_AXES).open("rb") as file:
        text = np.load(file).astype(np.float32)
    return Prior(TEXTURE, variance=1.2e-3, ridge=1.0, text=np.float32(1.5) * text)


def _trials(
    vectors: Vectors, owners: NDArray[np.intp], characters: Sequence[str | None]
) -> tuple[Trials, ...]:
    """Cross-validate over characters, on a bounded part of the enrolment."""
    random = np.random.default_rng(0)
    cohort = np.sort(random.permutation(owners.max() + 1)[:_COHORT])
    if len(cohort) < 2:
        return ()
    texts = _text_numbers(characters, random)
    share = _MOST_REHEARSED // len(cohort)
    hands = [random.permutation(np.flatnonzero(owners == writer))[:share] for writer in cohort]
    cases = defaultdict(list)
    for fold in range(_FOLDS):
        # A writer with nothing outside the fold stays enrolled and is not questioned.
        held = [texts[rows] % _FOLDS == fold for rows in hands]
        held = [out & ~out.all() for out in held]
        if not any(out.any() for out in held):
            continue
        kept = [rows[~out] for rows, out in zip(hands, held, strict=True)]
        asked = [rows[out] for rows, out in zip(hands, held, strict=True)]
        model = LocalModel.fit(
            [vectors[row] for rows in kept for row in rows],
            [f"{column:09}" for column, rows in enumerate(kept) for _ in rows],
        )
        for column, rows in _questions(asked, texts, random):
            cases[len(rows)].append((model.scores([vectors[row] for row in rows]), column))
    return tuple(
        Trials(count, np.array([s for s, _ in found], np.float32), np.array([c for _, c in found]))
        for count, found in sorted(cases.items())
    )


def _text_numbers(
    characters: Sequence[str | None], random: np.random.Generator
) -> NDArray[np.intp]:
    """Number the characters at random. Each unknown one counts as a character of its own."""
    named = sorted({name for name in characters if name})
    numbers = dict(zip(named, random.permutation(len(named)), strict=True))
    return np.array(
        [numbers[name] if name else len(named) + row for row, name in enumerate(characters)]
    )


def _questions(
    asked: Sequence[NDArray[np.intp]], texts: NDArray[np.intp], random: np.random.Generator
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield a writer's column and rows of different characters, for each count within reach."""
    variety = np.array([len(set(texts[rows])) for rows in asked])
    for count in _COUNTS:
        able = random.permutation(np.flatnonzero(variety >= count))
        if 2 * len(able) < np.count_nonzero(variety):
            return
        for column in np.resize(able, min(_CASES, sum(len(asked[c]) // count for c in able))):
            rows = random.permutation(asked[column])
            firsts = np.unique(texts[rows], return_index=True)[1]
            yield int(column), rows[np.sort(firsts)[:count]]
