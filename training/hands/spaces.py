"""The axes along which writers differ, and those along which characters do."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from calliindex.networks import hand
from training.hands.samples import CHANGES, PAGES, PLAIN, Sample

Floats = NDArray[np.floating[Any]]

_LINE = 20  # Characters. The axes suit a question of about this length.
_RIDGE = 0.01  # Of the mean variance of a glyph's components.
_LIKE_TEXT = 0.02
"""A hundred writers show few of the ways in which hands differ. The rest are taken to be the ways
in which characters do."""
_LARGE_SAMPLE = 80  # Glyphs.
_SHRINKAGE = 0.9
_POOL_WEIGHT, _REDRAWN_WEIGHT = 0.5, 0.02


@dataclass(frozen=True)
class Measured:
    sample: Sample
    rows: Floats
    """(glyphs, components) of the pooled products."""
    weights: Floats


@dataclass(frozen=True)
class Linear:
    weight: Floats
    bias: Floats

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray(rows @ self.weight + self.bias, np.float32)


@dataclass(frozen=True)
class Scatter:
    """Covariances."""

    centre: Floats
    characters: Floats
    """Of glyphs about their sample's mean."""
    circumstances: Floats
    """Of one writer's samples: other sittings, pens, scans and media."""
    writers: Floats


def scatter_of(samples: Sequence[Measured]) -> Scatter:
    means = [one.rows.mean(axis=0) for one in samples]
    slips = np.vstack([one.rows[::2] - mean for one, mean in zip(samples, means, strict=True)])
    characters = _covariance(slips)
    characters += _RIDGE * characters.diagonal().mean() * np.eye(len(characters), dtype=np.float32)
    by_writer = _grouped(zip(samples, means, strict=True), lambda one: (one.pool, one.writer))
    within = np.vstack([own - own.mean(axis=0) for own in by_writer.values()])
    by_pool = defaultdict(list)
    for (pool, _), own in by_writer.items():
        by_pool[pool].append(own.mean(axis=0))
    centres = np.array([np.mean(own, axis=0) for own in by_pool.values()])
    between = np.vstack([own - np.mean(own, axis=0) for own in by_pool.values()])
    # A source or a script must not pass for a hand.
    circumstances = 2 * _covariance(within) + _POOL_WEIGHT * _covariance(centres - centres.mean(0))
    circumstances += _REDRAWN_WEIGHT * _covariance(_redrawings(samples))
    centre = np.mean(by_pool[PAGES], axis=0) if PAGES in by_pool else centres.mean(axis=0)
    return Scatter(centre, characters, circumstances, _covariance(between))


def hand_axes(scatter: Scatter, count: int) -> Linear:
    """Regularised discriminants. An axis whose variance between hands is r weighs sqrt(r/(1+r))."""
    within = scatter.characters / _LINE + scatter.circumstances
    ratios, axes = _discriminants(scatter.writers + _LIKE_TEXT * scatter.characters, within)
    ratios = (1 - _SHRINKAGE) * ratios + _SHRINKAGE * ratios.mean()
    weight = (axes * np.sqrt(ratios / (1 + ratios)))[:, -count:]
    return Linear(weight, -scatter.centre @ weight)


def text_axes(scatter: Scatter, count: int) -> Linear:
    others = scatter.writers + scatter.circumstances
    others += 0.1 * scatter.characters.diagonal().mean() * np.eye(len(others), dtype=np.float32)
    ratios, axes = _discriminants(scatter.characters, others)
    weight = (axes / np.sqrt(ratios))[:, -count:]
    return Linear(weight, -scatter.centre @ weight)


def look_axes(samples: Sequence[Measured], count: int) -> Linear:
    """Fisher's discriminant of the samples, each of which is a class. A large one weighs more."""
    plain = [one for one in samples if one.sample.condition not in CHANGES]
    means = np.array([one.rows.mean(axis=0) for one in plain])
    sizes = np.array([len(one.rows) for one in plain]).clip(max=_LARGE_SAMPLE) ** 2
    between = np.cov(means.T, aweights=sizes)
    ratios, axes = _discriminants(between, scatter_of(samples).characters)
    weight = (axes * (ratios / (1 + ratios)) ** 0.25)[:, -count:]
    return Linear(weight, -means.mean(axis=0) @ weight)


def kind_axes(samples: Sequence[Measured]) -> Linear:
    """Logits, by linear discriminant analysis with the kinds equally likely."""
    kinds = [
        np.vstack(
            [one.rows[::3] for one in samples if one.sample.kind == kind] or [samples[0].rows]
        )
        for kind in hand.KINDS
    ]
    means = np.array([rows.mean(axis=0) for rows in kinds])
    within = np.mean([_covariance(rows - rows.mean(axis=0)) for rows in kinds], axis=0)
    within += _RIDGE * within.diagonal().mean() * np.eye(len(within), dtype=np.float32)
    weight = np.linalg.solve(within, (means - means.mean(axis=0)).T).astype(np.float32)
    return Linear(weight, -np.einsum("ki,ik->k", means + means.mean(axis=0), weight) / 2)


def paired(samples: Sequence[Measured]) -> list[Measured]:
    """Model-label the pages' writers: two pages are one person's if each is the other's nearest.

    A page that is left over is dropped, since its partner would pass for a stranger's.
    """
    pages = [one for one in samples if one.sample.pool == PAGES and one.sample.condition == PLAIN]
    scatter = scatter_of(samples)
    whitened = np.array([one.rows.mean(axis=0) - scatter.centre for one in pages]) @ (
        np.linalg.cholesky(np.linalg.inv(scatter.characters / _LINE + scatter.circumstances))
    )
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    nearest = (whitened @ whitened.T - 2 * np.eye(len(pages))).argmax(axis=1)
    writers = {
        page.sample.writer: pages[min(place, nearest[place])].sample.writer
        for place, page in enumerate(pages)
        if nearest[nearest[place]] == place
    }
    return [one for one in samples if one.sample.pool != PAGES] + [
        replace(one, sample=replace(one.sample, writer=writers[one.sample.writer]))
        for one in samples
        if one.sample.pool == PAGES and one.sample.writer in writers
    ]


def _redrawings(samples: Sequence[Measured]) -> Floats:
    """How each glyph moves when it is drawn with another pen, or scanned more coarsely."""
    plain = {
        (one.sample.pool, one.sample.writer, one.sample.sitting): one.rows
        for one in samples
        if one.sample.condition == PLAIN
    }
    return np.vstack(
        [
            # A thicker pen hides the most, so more of its glyphs are taken.
            (one.rows - plain[key])[:: 2 if one.sample.condition == "thicker" else 8]
            for one in samples
            if one.sample.condition != PLAIN
            and (key := (one.sample.pool, one.sample.writer, one.sample.sitting)) in plain
        ]
    )


def _grouped(
    means: Iterable[tuple[Measured, Floats]], key: Callable[[Sample], tuple[str, str]]
) -> dict[tuple[str, str], Floats]:
    groups = defaultdict(list)
    for one, mean in means:
        groups[key(one.sample)].append(mean)
    return {name: np.array(own) for name, own in groups.items()}


def _covariance(centred: Floats) -> Floats:
    return np.asarray(centred.T @ centred / len(centred), np.float32)


def _discriminants(signal: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Rising ratios, and their axes."""
    ratios, axes = scipy.linalg.eigh(signal.astype(float), noise.astype(float))
    return ratios.clip(1e-6).astype(np.float32), axes.astype(np.float32)
