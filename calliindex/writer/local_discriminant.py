"""Probabilistic linear discriminant analysis (Ioffe, 2006) of writers' vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from calliindex.writer.local_contour import Floats

Vectors = Sequence[NDArray[np.float16]] | NDArray[np.float16]

_AXES = 128
_CHUNK = 2048
_PRIOR_SAMPLES = 20
_LEAST_SIGNAL = 0.1  # Share of an axis's spread that is always put down to the writers.
_LASTING = 0.1  # Share of a hand's variance that more characters do not average away.
_TAIL = 30.0  # Student's degrees of freedom: writing unlike anyone's gives only weak evidence.


@dataclass(frozen=True)
class Prior:
    """What is assumed about D entries of the vector before any hand is seen."""

    part: slice
    variance: float
    """Of one entry within a hand."""
    ridge: float
    """Added to the diagonal of the within-hand covariance, as a multiple of its mean."""
    text: Floats
    """(R, D): text.T @ text is added too, for characters that the enrolment lacks."""


@dataclass(frozen=True)
class Discriminant:
    """W writers on K axes, along which one hand's characters vary by about 1."""

    centre: Floats
    """(D,)."""
    axes: Floats
    """(D, K)."""
    spread: Floats
    """(K,) variance between writers."""
    means: Floats
    """(W, K) posterior means."""
    doubt: Floats
    """(W, K) posterior variances. A writer without samples has the population's."""

    @classmethod
    def fit(cls, vectors: Vectors, owners: NDArray[np.intp], writers: int, prior: Prior) -> Self:
        """`owners` (N,) numbers each vector's writer. Vectors with NaN in the part are left out."""
        means, counts = _means(vectors, owners, writers, prior)
        seen = counts > 0
        if seen.sum() < 2:
            nothing = np.zeros((writers, 0), np.float32)
            return cls(
                means[0], np.zeros((means.shape[1], 0), np.float32), nothing[0], *[nothing] * 2
            )
        within = _within(vectors, owners, means, int(counts.sum() - seen.sum()), prior)
        lower, freedom = _regularised_root(within, prior)
        centre = means[seen].mean(axis=0)
        means -= centre
        means[~seen] = 0
        white = linalg.solve_triangular(lower, means.T, lower=True, overwrite_b=True).T
        axes = _principal_axes(white, min(_AXES, int(seen.sum()) - 1))
        places = white @ axes

        # The axes were chosen to spread these very means, so they gather the means' errors too.
        error = ((1 + freedom / seen.sum()) / np.maximum(counts, 1e-9))[:, None]
        squares = places[seen] ** 2 + 1e-9
        total = squares.sum(axis=0) / (seen.sum() - 1)
        noise = (squares * error[seen]).sum(axis=0) / squares.sum(axis=0)
        spread = np.maximum(total - noise, _LEAST_SIGNAL * total)
        trust = spread / (spread + error)
        axes = linalg.solve_triangular(lower, axes, lower=True, trans="T")
        parts = centre, axes, spread, trust * places, (1 - trust) * spread
        return cls(*(np.ascontiguousarray(part, np.float32) for part in parts))

    def scores(self, rows: Floats) -> NDArray[np.float64]:
        """(W,) log of: density of the rows' mean under each writer / under the population."""
        rows = rows[~np.isnan(rows[:, 0])]
        if not len(rows):
            return np.zeros(len(self.means))
        query = (rows.mean(axis=0) - self.centre) @ self.axes
        noise = _LASTING + (1 - _LASTING) / len(rows)
        own = _log_density(self.means - query, self.doubt + noise)
        return own - _log_density(query[None], self.spread[None] + noise)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(np.asarray(np.load(folder / f"{f.name}.npy", "r")) for f in fields(cls)))


def _log_density(offsets: Floats, variances: Floats) -> NDArray[np.float64]:
    """Multivariate Student's t, up to a constant, for each row."""
    distance = np.einsum("wk,wk->w", offsets, offsets / variances).astype(np.float64)
    volume = np.einsum("wk->w", np.log(variances))
    return np.asarray(-((_TAIL + offsets.shape[1]) * np.log1p(distance / _TAIL) + volume) / 2)


def _chunks(
    vectors: Vectors, owners: NDArray[np.intp], part: slice
) -> Iterator[tuple[Floats, NDArray[np.intp]]]:
    for start in range(0, len(owners), _CHUNK):
        rows = np.array([row[part] for row in vectors[start : start + _CHUNK]], np.float32)
        known = ~np.isnan(rows[:, 0])
        yield rows[known], owners[start : start + _CHUNK][known]


def _means(
    vectors: Vectors, owners: NDArray[np.intp], writers: int, prior: Prior
) -> tuple[Floats, NDArray[np.intp]]:
    sums = np.zeros((writers, prior.text.shape[1]), np.float32)
    counts = np.zeros(writers, np.intp)
    for rows, whose in _chunks(vectors, owners, prior.part):
        present, local = np.unique(whose, return_inverse=True)
        entries = np.ones(len(rows), np.float32), (local, np.arange(len(rows)))
        sums[present] += sparse.csr_array(entries, shape=(len(present), len(rows))) @ rows
        counts += np.bincount(whose, minlength=writers)
    sums /= np.maximum(counts, 1)[:, None]
    return sums, counts


def _within(
    vectors: Vectors, owners: NDArray[np.intp], means: Floats, freedom: int, prior: Prior
) -> Floats:
    """(D, D) covariance within a hand, which is the prior's when nobody has two samples."""
    scatter = np.eye(means.shape[1], dtype=np.float32) * (_PRIOR_SAMPLES * prior.variance)
    for rows, whose in _chunks(vectors, owners, prior.part):
        rows -= means[whose]
        scatter += rows.T @ rows
    scatter /= freedom + _PRIOR_SAMPLES
    return scatter


def _regularised_root(within: Floats, prior: Prior) -> tuple[Floats, float]:
    """The Cholesky factor of the padded covariance C, and trace(C^-1 within) by random probes."""
    padded = within + prior.text.T @ prior.text
    padded[np.diag_indices_from(padded)] += prior.ridge * within.diagonal().mean()
    lower = linalg.cholesky(padded, lower=True, overwrite_a=True)
    probes = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(within), 8))
    solved = linalg.cho_solve((lower, True), within @ probes)
    return lower, float((probes * solved).sum(axis=0).mean())


def _principal_axes(rows: Floats, count: int) -> Floats:
    """(D, at most count) orthonormal directions of greatest spread."""
    size = rows.shape[1]
    if len(rows) < size // 2:
        return np.asarray(linalg.svd(rows.T, full_matrices=False)[0][:, :count])
    return np.asarray(
        linalg.eigh(rows.T @ rows, subset_by_index=(max(0, size - count), size - 1))[1]
    )
