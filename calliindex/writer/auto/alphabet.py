"""The same-character evidence: a model for each character that was enrolled in its own frame."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.networks import hand
from calliindex.writer.auto import shape
from calliindex.writer.auto.character import (
    COMPONENTS,
    CharacterModel,
    CharacterSpace,
    squared_distances,
    within_hands,
)
from calliindex.writer.auto.shape import Floats
from calliindex.writer.features import Enrolled, Features

_TRAIT_WORTH = np.float32(0.28)
_SIZE = shape.SIZE + hand.TEXT.stop
_PEN_SCATTER = 0.4  # Within a hand, when the enrolment cannot say.
_SCATTER_SHARE = 0.42  # Of the scatter among all samples of a character.
_SHORTLIST = 3
_LOOKS_ENROLLED = -0.5  # The least nearness at which an unnamed character is taken as known.
_FIELDS = [field.name for field in fields(CharacterSpace)]
_ARRAYS = ("centres", "layout", "keys", "points")


def is_comparable(sample: Enrolled) -> bool:
    """Characters cut from a page have no placement, so their whole shapes are not compared."""
    return bool(sample.character) and sample.features.shape is not None


def vector_of(features: Features) -> Floats | None:
    """What is compared of a framed character: its outline, its placement and its traits."""
    if (own := features.shape) is None:
        return None
    return np.append(own, _TRAIT_WORTH * features.traits[: hand.TEXT.stop])


@dataclass(frozen=True)
class Alphabet:
    places: dict[str, int]
    spaces: dict[str, np.ndarray]
    """Each field of every `CharacterSpace`, flat and end to end."""
    centres: Floats
    """(characters, features)."""
    layout: NDArray[np.int64]
    """(characters, fields, 3): start, rows and columns; 0 columns for a vector."""
    keys: NDArray[np.int32]
    """(2, samples): the character's place and the writer's, sorted."""
    points: NDArray[np.float16]
    """(samples, COMPONENTS), each in its character's space."""
    _models: dict[int, CharacterModel] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def fit(cls, cohort: Sequence[Enrolled]) -> Self:
        """Learn the spaces from comparable samples, sorted by writer. Nobody is in them yet."""
        groups = _by_character(cohort)
        scatter = _usual_scatter(list(groups.values()))
        centres = np.zeros((len(groups), _SIZE), np.float32)
        layout = np.zeros((len(groups), len(_FIELDS), 3), np.int64)
        parts: dict[str, list[np.ndarray]] = {name: [] for name in _FIELDS}
        ends = dict.fromkeys(_FIELDS, 0)
        for place, group in enumerate(groups.values()):
            rows = vectors_of(group)
            centres[place] = rows.mean(axis=0)
            space = CharacterSpace.fit(rows - centres[place], _counts(group), scatter)
            for column, name in enumerate(_FIELDS):
                array = getattr(space, name)
                layout[place, column, : 1 + array.ndim] = ends[name], *array.shape
                parts[name].append(array.ravel())
                ends[name] += array.size
        spaces = {name: np.concatenate(part or [np.empty(0)]) for name, part in parts.items()}
        nobody = np.empty((2, 0), np.int32), np.empty((0, COMPONENTS), np.float16)
        return cls({name: at for at, name in enumerate(groups)}, spaces, centres, layout, *nobody)

    def renumbered(self, moves: NDArray[np.intp]) -> Self:
        """`moves` gives each writer's new place, or -1 for one who is to go."""
        owners = moves[self.keys[1]].astype(np.int32)
        keys = np.stack([self.keys[0], owners])
        return replace(self, keys=keys[:, owners >= 0], points=self.points[owners >= 0])

    def including(self, samples: Sequence[Enrolled], writers: Mapping[str, int]) -> Self:
        """A character that has no space is left out."""
        keys, points = [self.keys], [self.points]
        for character, group in _by_character(samples).items():
            if (place := self.places.get(character)) is not None:
                own = (vectors_of(group) - self.centres[place]) @ self._space(place).basis
                points.append(np.pad(own, ((0, 0), (0, COMPONENTS - own.shape[1]))).astype("f2"))
                keys.append(np.array([(place, writers[one.writer]) for one in group], np.int32).T)
        order = np.lexsort((joined := np.hstack(keys))[::-1])
        return replace(self, keys=joined.take(order, axis=1), points=np.vstack(points)[order])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "characters.json").write_text(json.dumps(self.places), encoding="utf-8")
        for name, array in ({name: getattr(self, name) for name in _ARRAYS} | self.spaces).items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        places = json.loads((folder / "characters.json").read_text(encoding="utf-8"))
        return cls(places, {name: mapped(name) for name in _FIELDS}, *map(mapped, _ARRAYS))

    def compare(self, place: int, vectors: Floats, writers: int) -> Floats:
        """(Q, features) -> (Q, 3, writers): 1, likeness and nearness; 0 where a writer lacks it."""
        model, centred = self._model(place), vectors - self.centres[place]
        found = np.zeros((len(vectors), 3, writers), np.float32)
        found[:, 0, model.writers] = 1
        found[:, 1, model.writers] = model.likeness(centred)
        found[:, 2, model.writers] = model.nearness(centred)
        return found

    def recognise(self, vector: Floats) -> str | None:
        """The enrolled character that somebody writes much like this, if there is one."""
        best, best_nearness = None, _LOOKS_ENROLLED
        for place in np.argsort(squared_distances(vector[None], self.centres)[0])[:_SHORTLIST]:
            model = self._model(place)
            # Only repeated samples show how close is close enough.
            if model.counts.max() > 1:
                nearness = model.nearness(vector[None] - self.centres[place]).max()
                if nearness > best_nearness:
                    best, best_nearness = place, nearness
        return None if best is None else list(self.places)[best]

    def _model(self, place: int) -> CharacterModel:
        if place not in self._models:
            space, own = self._space(place), slice(*self.keys[0].searchsorted([place, place + 1]))
            points = self.points[own, : space.basis.shape[1]].astype(np.float32)
            self._models[place] = CharacterModel(space, points, self.keys[1, own])
        return self._models[place]

    def _space(self, place: int) -> CharacterSpace:
        views = {}
        for name, (start, rows, columns) in zip(_FIELDS, self.layout[place].tolist(), strict=True):
            size = (rows, columns) if columns else (rows,)
            views[name] = self.spaces[name][start : start + math.prod(size)].reshape(size)
        return CharacterSpace(**views)


def vectors_of(samples: Sequence[Enrolled]) -> Floats:
    return np.array([vector_of(sample.features) for sample in samples], np.float32)


def _by_character(samples: Sequence[Enrolled]) -> dict[str, list[Enrolled]]:
    groups: dict[str, list[Enrolled]] = defaultdict(list)
    for sample in samples:
        groups[sample.character or ""].append(sample)
    return groups


def _counts(samples: Sequence[Enrolled]) -> NDArray[np.intp]:
    return np.unique([sample.writer for sample in samples], return_counts=True)[1]


def _usual_scatter(groups: Sequence[Sequence[Enrolled]]) -> float:
    """Estimate the scatter within a hand over all characters, as the prior for each."""
    within = overall = 0.0
    repeats = others = 0
    for group in (group[:200] for group in groups if len(group) > 1):
        rows, counts = vectors_of(group), _counts(group)
        within += within_hands(rows, counts)
        repeats += len(rows) - len(counts)
        if len(counts) > 1:
            overall += within_hands(rows, np.array([len(rows)]))
            others += len(rows) - 1
    guess = (_SCATTER_SHARE * overall + 4 * _PEN_SCATTER) / (others + 4)
    return (within + 4 * guess) / (repeats + 4)
