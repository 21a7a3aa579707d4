"""How the enrolled writers form one character, and how well a new sample fits each of them.

This is two-covariance PLDA (Ioffe, 2006) on principal components, with heavy tails. Every
estimate leans on a prior, so the same code serves one sample or thousands.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.writer.auto.shape import Floats

COMPONENTS = 80

_DISCRIMINANTS = 64
_MOST_PCA_ROWS = 3000
_WITHIN_SHARE = 0.5  # Of all variation, the part expected inside one hand.
_PRIOR_SAMPLES = 30
_RIDGE = 0.009
_INDIVIDUALITY = 0.3  # How far a sample draws its writer's template towards itself.
_TAIL = 10.0  # Degrees of freedom of Student's t.


@dataclass(frozen=True)
class CharacterSpace:
    """The ways in which one character varies. For D features, K components and L discriminants."""

    basis: Floats
    """(D, K), orthonormal."""
    rotation: Floats
    """(K, L), to axes on which the variance within a hand is 1."""
    between: Floats
    """(L,) the variance between hands on those axes."""
    scatter: Floats
    """(1,) the expected squared distance of a sample from its own writer's true mean."""

    @classmethod
    def fit(cls, centred: Floats, counts: NDArray[np.intp], usual_scatter: float) -> Self:
        """Fit (N, D) samples, less their mean, which come in runs of `counts` by one writer."""
        import scipy.linalg  # Slow to load, and no question needs it.

        freedom = len(centred) - len(counts)
        scatter = (within_hands(centred, counts) + 4 * usual_scatter) / (freedom + 4)
        basis = _principal_axes(centred)
        rows = (centred @ basis).astype(np.float64)
        means = _means(rows, counts)
        slips = rows - np.repeat(means, counts, axis=0)
        expected = _WITHIN_SHARE * rows.T @ rows / len(rows)
        within = (slips.T @ slips + _PRIOR_SAMPLES * expected) / (freedom + _PRIOR_SAMPLES)
        within += scatter * (_RIDGE + 0.5 / len(rows)) * np.eye(len(within))
        between, rotation = scipy.linalg.eigh(means.T @ means / len(means), within)
        kept = max(1, min(_DISCRIMINANTS, len(counts) - 1))
        learned = basis, rotation[:, -kept:], between[-kept:].clip(1e-3), [scatter]
        return cls(*(np.asarray(one, np.float32) for one in learned))


class CharacterModel:
    """The M writers who have enrolled one character, in its space."""

    def __init__(self, space: CharacterSpace, points: Floats, owners: NDArray[np.int32]) -> None:
        """`points` is (N, K), and its (N,) owners are in rising order."""
        self._space = space
        self.writers, self.counts = np.unique(owners, return_counts=True)
        self._means = _means(points, self.counts)
        turned, between = points @ space.rotation, space.between
        means = _means(turned, self.counts)
        centres = means * between / (between + 1 / self.counts[:, None].astype(np.float32))
        pulls = np.repeat(centres - _INDIVIDUALITY * means, self.counts, axis=0)
        self._templates = pulls + _INDIVIDUALITY * turned

    def likeness(self, centred: Floats) -> Floats:
        """(Q, D) -> (Q, M) log-likelihood ratios of each writer against writers at large."""
        points, between = centred @ self._space.basis @ self._space.rotation, self._space.between
        size = len(between)
        # The fewer samples a writer gave, the less surely their mean is known.
        numbers, which = np.unique(self.counts, return_inverse=True)
        doubt = np.log1p(between / (1 + numbers[:, None] * between)).mean(axis=1)
        log_variance = np.repeat(doubt[which], self.counts)
        apart = squared_distances(points, self._templates) * np.exp(-log_variance)
        fit = _log_student(apart, size) - size / 2 * log_variance
        at_large = _log_student(points**2 @ (1 / (1 + between)), size)
        ratios = fit - (at_large - np.log1p(between).sum() / 2)[:, None]
        starts = np.cumsum(self.counts) - self.counts
        best = np.maximum.reduceat(ratios, starts, axis=1)
        rest = np.exp(np.maximum(ratios - np.repeat(best, self.counts, axis=1), -30))
        mixed = best + np.log(np.add.reduceat(rest, starts, axis=1) / self.counts)
        return np.asarray(mixed, np.float32)

    def nearness(self, centred: Floats) -> Floats:
        """(Q, D) -> (Q, M): log(expected / found) squared distance to each writer's mean.

        It needs no other writer, so it tells a stranger when too few are enrolled for `likeness`.
        """
        points = centred @ self._space.basis
        outside = (centred**2).sum(axis=1) - (points**2).sum(axis=1)
        apart = squared_distances(points, self._means) + outside[:, None]
        share = apart / (self._space.scatter * (1 + 1 / self.counts))
        return np.asarray(-np.log(share.clip(0.4, 8)), np.float32)


def squared_distances(these: Floats, those: Floats) -> Floats:
    """(A, D), (B, D) -> (A, B)."""
    lengths = np.einsum("ij,ij->i", these, these)[:, None] + np.einsum("ij,ij->i", those, those)
    return np.asarray(np.maximum(lengths - 2 * these @ those.T, 0))


def within_hands(rows: Floats, counts: NDArray[np.intp]) -> float:
    """The summed squared distance of rows, grouped by writer, from their own writer's mean."""
    return float(np.square(rows - np.repeat(_means(rows, counts), counts, axis=0)).sum())


def _means(rows: NDArray[np.floating], counts: NDArray[np.intp]) -> NDArray[np.floating]:
    sums = np.add.reduceat(rows, np.cumsum(counts) - counts)
    return np.asarray(sums / counts[:, None].astype(rows.dtype))


def _log_student(squared: Floats, size: int) -> Floats:
    return np.asarray(-(_TAIL + size) / 2 * np.log1p(squared / _TAIL))


def _principal_axes(centred: Floats) -> Floats:
    """Return (D, K) orthonormal axes near the leading ones, by subspace iteration."""
    import scipy.linalg

    if len(centred) <= COMPONENTS:
        return np.linalg.qr(centred.T)[0]
    rows = centred[:: -(-len(centred) // _MOST_PCA_ROWS)]
    axes = rows.T @ np.random.default_rng(0).standard_normal((len(rows), COMPONENTS), np.float32)
    for _ in range(2):
        axes = rows.T @ (rows @ scipy.linalg.lu(axes, permute_l=True, check_finite=False)[0])
    return np.asarray(scipy.linalg.qr(axes, mode="economic", check_finite=False)[0])
