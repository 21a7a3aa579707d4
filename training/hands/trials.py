"""Pairs of samples by writers whom the axes have not seen, and the population that they show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from calliindex.networks import hand
from calliindex.writer.answers import CONCLUSIVE, ErrorRates
from calliindex.writer.auto.population import (
    SPACES,
    Doubles,
    Population,
    Space,
    calibrated,
    measures,
    strength,
)
from calliindex.writer.auto.profile import profile_of
from training.hands.samples import NAMES, PAGES, PLAIN, Sample

AMOUNTS = (1, 3, 10, 30, 100)

_DRAWS = 2  # Of each amount from a sample.
_STRANGERS = 4  # Pairs of two writers, for each pair of one.
_PLAIN_FAVOUR = 2.0
_POOL_SHARES = {PAGES: 2.0, NAMES: 1.0}
_MOST_FITTED = 150_000
_DECAY = 5e-5
_PRIOR_ODDS = 1 / 20
_RARE = 0.02  # The share of true ratios that a bound cuts short.
_KINDRED = 0.125
"""How far one collection lies from another, squared, against a hand: as names from pages."""
_SHIFTS, _ELSEWHERE = 500, 0.4
_TOLERANCE = 1.5


@dataclass(frozen=True)
class Trials:
    cosines: Doubles
    qualities: Doubles
    is_same: NDArray[np.bool_]
    amounts: NDArray[np.int64]
    """(n, 2), the lesser first."""
    strengths: Doubles
    """Of the lesser."""
    weights: Doubles
    """Each pair of amounts and conditions has as much weight on either hypothesis."""
    pools: NDArray[np.str_]
    writers: NDArray[np.str_]
    """Of the first sample, and of the second."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def trials_of(
    samples: Sequence[tuple[Sample, NDArray[np.float32]]], name: str, rng: np.random.Generator
) -> Trials:
    """Each sample comes with its glyphs' traits."""
    pools: dict[str, list[tuple[Sample, int, int, int, NDArray[np.float32]]]] = defaultdict(list)
    for sample, traits in samples:
        pools[sample.pool] += [(sample, *piece) for piece in _pieces(traits, rng)]
    return Trials.joined([_among(pieces, SPACES[name], rng) for pieces in pools.values()])


def population_of(trials: Trials, name: str) -> Population:
    ranges = np.quantile(trials.qualities, (0.001, 0.999), axis=0)
    qualities, weights = trials.qualities.clip(*ranges), _shared_out(trials)
    fitted = _fit(trials.cosines, qualities, trials.is_same, weights)
    ratios = calibrated(fitted, trials.cosines, qualities)
    writers = len(np.unique(trials.writers))
    pairs = len(np.unique(np.sort(trials.writers[~trials.is_same], axis=1), axis=0))
    bounds, errors = [], []
    for amount in np.unique(trials.amounts[:, 0]).tolist():
        own = trials.amounts[:, 0] == amount
        same, different = own & trials.is_same, own & ~trials.is_same
        # No error can be shown to be rarer than once in as many cases as were tried.
        least = max(np.quantile(ratios[different], _RARE), -np.log(writers))
        most = min(np.quantile(ratios[same], 1 - _RARE), np.log(pairs))
        unusual = _TOLERANCE * np.quantile(trials.strengths[own], 0.999) if amount > 1 else 1
        bounds.append([amount, *np.round([least, most, unusual], 3).tolist()])
        bounded, longer = ratios.clip(least, most), trials.amounts[:, 1] >= 10
        rates = [
            round(
                float(np.average(sign * bounded[rows] >= np.log(CONCLUSIVE), None, weights[rows])),
                4,
            )
            for rows in (same & longer, different & longer)
            for sign in (1, -1)
        ]
        errors.append(ErrorRates(name, writers, amount, *rates))
    return Population(
        name, writers, fitted.round(4).tolist(), ranges.round(4).tolist(), bounds, errors
    )


def _pieces(
    traits: NDArray[np.float32], rng: np.random.Generator
) -> Iterator[tuple[int, int, int, NDArray[np.float32]]]:
    """Runs of glyphs: the amount that each stands for, its start and end, and its profile."""
    for amount in (amount for amount in AMOUNTS if 0.7 * amount <= len(traits)):
        length = len(traits) if amount == AMOUNTS[-1] else min(amount, len(traits))
        for start in np.unique(rng.integers(len(traits) - length + 1, size=_DRAWS)).tolist():
            yield amount, start, start + length, profile_of(traits[start : start + length])


def _among(
    pieces: Sequence[tuple[Sample, int, int, int, NDArray[np.float32]]],
    space: Space,
    rng: np.random.Generator,
) -> Trials:
    samples, amount, start, end, profiles = map(np.array, zip(*pieces, strict=True))
    writer, sitting, condition = (
        np.array([getattr(one, label) for one in samples])
        for label in ("writer", "sitting", "condition")
    )
    a, b = np.triu_indices(len(pieces), 1)
    is_same = writer[a] == writer[b]
    # Names have no second sitting on one medium, so there other characters of the first must do.
    is_apart = (samples[0].pool == NAMES) & ((end[a] <= start[b]) | (end[b] <= start[a]))
    is_fair = is_same & ((sitting[a] != sitting[b]) | is_apart)
    share = _STRANGERS * is_fair.sum() / max(1, (~is_same).sum())
    kept = is_fair | (~is_same & (rng.random(len(a)) < share))
    a, b, is_same = a[kept], b[kept], is_same[kept]
    kind = np.unique(amount.astype(str) + condition, return_inverse=True)[1]
    cell = np.unique([*np.sort([kind[a], kind[b]], axis=0), is_same], axis=1, return_inverse=True)[
        1
    ]
    favour = np.where(condition == PLAIN, _PLAIN_FAVOUR, 1) * np.log(3 * amount) ** 1.5
    kinship = rng.uniform(0, 1, len(a))
    # The two samples of some pairs come from different collections.
    sizes = kinship, rng.random(len(a)) < _ELSEWHERE
    shared, own = (_shifts(profiles[amount == amount.max()], space, one, rng) for one in sizes)
    return Trials(
        *measures(profiles[a] + shared, profiles[b] + shared + own, space, kinship),
        is_same,
        np.sort(np.c_[amount[a], amount[b]], axis=1),
        strength(profiles, space)[np.where(amount[a] < amount[b], a, b)].astype(float),
        favour[a] * favour[b] / np.bincount(cell)[cell],
        np.full(len(a), samples[0].pool),
        np.c_[writer[a], writer[b]],
    )


def _shifts(
    hands: NDArray[np.float32], space: Space, sizes: NDArray[np.generic], rng: np.random.Generator
) -> NDArray[np.float32]:
    """For each pair, what a collection unlike the reference would add: a part of a hand."""
    squares = np.square(hands[:, space.hand]).sum(axis=1)
    typical = hands * np.sqrt(np.median(squares) / squares)[:, None]
    lengths = np.sqrt(sizes.astype(float) * rng.uniform(0, 2 * _KINDRED, len(sizes))).astype(
        np.float32
    )
    # With its signs scrambled, a hand is as long on each axis as before, but is nobody's.
    scrambled = typical[rng.integers(len(hands), size=_SHIFTS)]
    scrambled *= rng.choice((-1, 1), scrambled.shape)
    shared = scrambled[rng.integers(_SHIFTS, size=len(sizes))] * lengths[:, None]
    shared[:, hand.TEXT.stop :] = 0
    return np.asarray(shared, np.float32)


def _shared_out(trials: Trials) -> Doubles:
    """A brush pool weighs as the square root of its writers."""
    weights = trials.weights.copy()
    for pool in np.unique(trials.pools).tolist():
        own = trials.pools == pool
        share = _POOL_SHARES.get(pool) or len(np.unique(trials.writers[own])) ** 0.5
        weights[own] *= share / weights[own].sum()
    return weights


def _fit(
    cosines: Doubles, qualities: Doubles, is_same: NDArray[np.bool_], weights: Doubles
) -> Doubles:
    """Logistic regression on trials drawn by their weights, at the odds of a real question."""
    drawn = np.random.default_rng(0).choice(len(cosines), _MOST_FITTED, p=weights / weights.sum())
    cosines, qualities, signs = cosines[drawn], qualities[drawn], np.where(is_same[drawn], -1, 1)
    start = np.zeros((3, qualities.shape[1]))
    start[:, 0] = 3, 0.2, -4

    worth = np.where(signs < 0, 1, 1 / _PRIOR_ODDS) / len(signs)

    def losses(weights: Doubles) -> Doubles:
        ratios = calibrated(weights, cosines, qualities)
        return np.asarray(worth * np.logaddexp(0, signs * (ratios + np.log(_PRIOR_ODDS))))

    def cost(shift: Doubles) -> tuple[float, Doubles]:
        """The first quality is 1, so a nudge to its weight gives each trial's slope."""
        weights = start + shift.reshape(start.shape)
        here, nudges = losses(weights), 1e-6 * np.eye(start.size)[:: start.shape[1]]
        slopes = [(losses(weights + one.reshape(start.shape)) - here) / 1e-6 for one in nudges]
        gradient = (np.array(slopes) @ qualities).ravel() + 2 * _DECAY * shift
        return float(here.sum() + _DECAY * shift @ shift), gradient

    found = minimize(cost, np.zeros(start.size), jac=True, method="BFGS")
    return np.asarray(start + found.x.reshape(start.shape))
