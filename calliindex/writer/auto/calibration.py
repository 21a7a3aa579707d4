"""Weights that turn raw scores into log-likelihood ratios, learned from held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.writer.auto.population import Doubles


@dataclass(frozen=True)
class Cases:
    """Held-out questions of one length, whose writers are known."""

    length: float
    """Characters in each."""
    base: Doubles
    """(cases, writers): the part of the ratio that is already settled."""
    terms: Doubles
    """(cases, writers, weights): what the weights multiply."""
    truth: NDArray[np.intp]
    """(cases,)."""
    worth: float
    """How many independent cases they amount to."""


@dataclass(frozen=True)
class Calibration:
    """Weights by length of question: one hand's characters are not independent evidence."""

    lengths: list[float]
    weights: list[list[float]]

    @classmethod
    def fit(cls, held_out: Sequence[Cases], prior: Sequence[float], slack: Sequence[float]) -> Self:
        """With few cases the weights stay near `prior`; `slack` is its standard deviation."""
        weights = [_fitted(cases, np.array(prior), np.array(slack)) for cases in held_out]
        return cls([float(cases.length) for cases in held_out], weights)

    def at(self, length: float) -> Doubles:
        return np.array([np.interp(length, self.lengths, w) for w in np.transpose(self.weights)])


def _fitted(cases: Cases, prior: Doubles, slack: Doubles) -> list[float]:
    """Minimise the cross-entropy of "which writer, or none?" (multi-class logistic regression).

    Each case is asked twice: as it is, and with its writer struck out, which makes it a stranger.
    """
    from scipy.optimize import minimize  # Slow to load, and no question needs it.

    count, writers = cases.base.shape
    own = np.arange(count), cases.truth
    terms = cases.terms * slack
    start = cases.base + cases.terms @ prior - np.log(writers)

    def loss(shift: Doubles) -> tuple[float, Doubles]:
        odds = start + terms @ shift
        true = odds[own].copy()
        odds[own] = -np.inf
        top = odds.max(axis=1).clip(0)
        rivals = np.exp(odds - top[:, None])
        without = top + np.log(rivals.sum(axis=1) + np.exp(-top))
        including = np.logaddexp(without, true)
        pull = rivals * (np.exp(top - without) + np.exp(top - including))[:, None]
        pull[own] = np.exp(true - including) - 1
        scale = cases.worth / count / 2
        value = scale * (including - true + without).sum() + shift @ shift / 2
        return value, scale * pull.ravel() @ terms.reshape(-1, len(shift)) + shift

    shift = minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B").x
    return [float(weight) for weight in prior + slack * shift]
