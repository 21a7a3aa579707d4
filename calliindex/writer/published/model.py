"""The enrolled writers' templates, and how far a questioned character lies from each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.vocabulary import NO_WRITING, WriterMethod
from calliindex.writer.answers import Identification, inconclusive
from calliindex.writer.features import Enrolled, Specimen
from calliindex.writer.published.decision import FEATURES, decide
from calliindex.writer.published.features import PublishedFeatures
from calliindex.writer.published.strokes import Strokes, stroke_distances

NOTHING_ENROLLED = "no writer is enrolled with named characters"
UNNAMED = "this method needs to be told which characters are written"
NEVER_ENROLLED = "no writer has enrolled these characters"
NO_RIVAL = "only one writer has enrolled these characters, so there is nobody to compare"

_NAMES = "published.json"
_WDIH, _GEOMETRY, _SPECTRUM = slice(0, 400), slice(400, 410), slice(410, 666)
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Templates:
    """One template for each character of each writer, in order of character."""

    writers: NDArray[np.int64]
    """(templates,)."""
    means: NDArray[np.float32]
    """(templates, 666): WDIH, geometry and spectrum, averaged over the samples."""
    spreads: NDArray[np.float32]
    """(characters, 10): each geometric measure's deviation, since their units differ."""
    strokes: Strokes
    first_template: NDArray[np.int64]
    """(characters + 1,)."""
    first_sample: NDArray[np.int64]
    """(templates + 1,)."""
    first_stroke: NDArray[np.int64]
    """(samples + 1,)."""


class PublishedModel:
    """Compares a character only with enrolled samples of the same character."""

    def __init__(self, writers: list[str], characters: list[str], templates: Templates) -> None:
        self.writers = writers
        self._characters = {character: place for place, character in enumerate(characters)}
        self._templates = templates

    @classmethod
    def fit(cls, enrolled: Sequence[Enrolled]) -> Self:
        """Samples whose character is unknown are left out. Their order does not matter."""
        named = sorted(
            ((e.character, e.writer, e.features.published) for e in enrolled if e.character),
            key=lambda sample: (sample[0], sample[1], sample[2].to_bytes()),
        )
        writers = sorted({writer for _, writer, _ in named})
        places = {writer: place for place, writer in enumerate(writers)}
        groups = [(key, len(list(group))) for key, group in groupby(s[:2] for s in named)]
        characters = [(key, len(list(group))) for key, group in groupby(k[0] for k, _ in groups)]
        first_sample = _offsets([count for _, count in groups])
        first_template = _offsets([count for _, count in characters])
        vectors = np.array([_vector(sample) for *_, sample in named], np.float32).reshape(-1, 666)
        means = [rows.mean(axis=0) for rows in np.split(vectors, first_sample[1:])[:-1]]
        by_character = np.split(vectors[:, _GEOMETRY], first_sample[first_template[1:]])[:-1]
        strokes = [sample.strokes for *_, sample in named]
        templates = Templates(
            writers=np.array([places[writer] for (_, writer), _ in groups], np.int64),
            means=np.array(means, np.float32),
            spreads=np.array([rows.std(axis=0) + _LEAST_SPREAD for rows in by_character]),
            strokes=np.concatenate([np.empty((0, 5), np.float32), *strokes]),
            first_template=first_template,
            first_sample=first_sample,
            first_stroke=_offsets([len(rows) for rows in strokes]),
        )
        return cls(writers, [character for character, _ in characters], templates)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        names = {"writers": self.writers, "characters": list(self._characters)}
        (folder / _NAMES).write_text(json.dumps(names), encoding="utf-8")
        for field in fields(Templates):
            np.save(folder / f"published-{field.name}.npy", getattr(self._templates, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The arrays are memory-mapped, so a query reads only its own characters."""
        names = json.loads((folder / _NAMES).read_text(encoding="utf-8"))
        arrays = {
            field.name: np.load(folder / f"published-{field.name}.npy", mmap_mode="r")
            for field in fields(Templates)
        }
        return cls(names["writers"], names["characters"], Templates(**arrays))

    def identify(
        self, specimens: Sequence[Specimen], method: WriterMethod, min_votes: int = 1, top: int = 10
    ) -> Identification:
        """Characters that cannot be compared are passed over; if all are, the answer says why."""
        compared = [found for found in map(self.compare, specimens) if found is not None]
        if not compared:
            return inconclusive(self._why_not_compared(specimens))
        return decide(np.stack(compared), self.writers, method, min_votes, top)

    def compare(self, specimen: Specimen) -> NDArray[np.float32] | None:
        """(features, writers) distances, infinite for writers who lack the character.

        None unless two writers have it: a lone writer would win every vote, whoever wrote it.
        """
        place = self._characters.get(specimen.character or "")
        if place is None:
            return None
        known = self._templates
        begin, end = known.first_template[place : place + 2]
        if end - begin < 2:
            return None
        asked = specimen.features.published
        apart = known.means[begin:end] - _vector(asked)
        distances = np.full((len(FEATURES), len(self.writers)), np.inf, np.float32)
        distances[:, known.writers[begin:end]] = [
            np.linalg.norm(apart[:, _WDIH], axis=1),
            self._stroke_distances(asked.strokes, known.first_sample[begin : end + 1]),
            np.linalg.norm(apart[:, _GEOMETRY] / known.spreads[place], axis=1),
            np.linalg.norm(apart[:, _SPECTRUM], axis=1),
        ]
        return distances

    def _stroke_distances(
        self, asked: Strokes, first_sample: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """Strokes cannot be averaged into a template, so its nearest sample stands for it."""
        first_stroke = self._templates.first_stroke[first_sample[0] : first_sample[-1] + 1]
        strokes = self._templates.strokes[first_stroke[0] : first_stroke[-1]]
        each = stroke_distances(asked, strokes, first_stroke[:-1] - first_stroke[0])
        return np.minimum.reduceat(each, first_sample[:-1] - first_sample[0])

    def _why_not_compared(self, specimens: Sequence[Specimen]) -> str:
        characters = {specimen.character for specimen in specimens if specimen.character}
        if not specimens:
            return NO_WRITING
        if not self.writers:
            return NOTHING_ENROLLED
        if not characters:
            return UNNAMED
        return NO_RIVAL if characters & self._characters.keys() else NEVER_ENROLLED


def _vector(features: PublishedFeatures) -> NDArray[np.float32]:
    """(666,). The square root makes counts nearly Gaussian, as is usual for WDIH."""
    directions = np.sqrt(features.wdih / max(float(features.wdih.sum()), 1))
    return np.concatenate([directions, features.geometry, features.spectrum])


def _offsets(counts: list[int]) -> NDArray[np.int64]:
    return np.cumsum([0, *counts], dtype=np.int64)
