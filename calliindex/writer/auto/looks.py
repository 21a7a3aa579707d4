"""What a few characters look like, pen and scanner included, in a metric that the enrolment gives.

They show little of a hand, and this ranks the writers far better than the reference does. Another
pen would mislead it, so it only casts doubt, and gives way as the writing grows.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from calliindex.networks import hand
from calliindex.writer.auto.population import Doubles
from calliindex.writer.auto.profile import AMOUNT, Profiles
from calliindex.writer.features import Enrolled

_SAY = (1, 5, 15), (15.0, 6.0, 0.0)
"""Characters, and the most that looks may take off a log ratio."""
_TEMPER = 0.6
_RIDGE, _PRIOR_ROWS, _MOST_ROWS = 0.1, 300, 6000
_WORTH = np.ones(hand.SIZE, np.float32)
_WORTH[hand.LOOK], _WORTH[hand.LOOK.stop :] = 1.5, 0.2


def whitening(cohort: Sequence[Enrolled]) -> NDArray[np.float32]:
    """(SIZE, SIZE), to axes on which one hand's glyphs vary by 1. Samples come by writer."""
    scatter, count, stride = (
        np.zeros((hand.SIZE, hand.SIZE), np.float32),
        0,
        1 + len(cohort) // _MOST_ROWS,
    )
    for _, own in groupby(cohort[::stride], lambda one: one.writer):
        rows = np.array([one.features.traits for one in own]) * _WORTH
        rows -= rows.mean(axis=0)
        scatter, count = scatter + rows.T @ rows, count + len(rows) - 1
    usual = float(np.square(_WORTH).mean()) * 5 / hand.SIZE  # Five parts have unit length.
    scatter[np.diag_indices(hand.SIZE)] += usual * (_PRIOR_ROWS + _RIDGE * count)
    factor = np.linalg.cholesky(np.linalg.inv(scatter / (count + _PRIOR_ROWS)))
    return np.asarray(_WORTH[:, None] * factor, np.float32)


def say(amount: float) -> float:
    """The most that looks may take off a log ratio, for so many characters."""
    return float(np.interp(amount, *_SAY))


def doubts(whitened: Profiles, known: Profiles, asked: Profiles, amount: float) -> Doubles:
    """For each known profile: 0 if the `asked`, whitened, looks most like it, and else less."""
    if not (most := say(amount)):
        return np.zeros(len(known))
    # The mean of a few samples is itself a little off.
    apart = np.square(whitened - asked).sum(axis=1) - hand.SIZE / 2 / known[:, AMOUNT]
    return np.asarray(-most * np.tanh(_TEMPER / 2 * amount**0.5 * (apart - apart.min()) / most))
