"""Sorting writing by hand, with nobody enrolled."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calliindex.writer.answers import CONCLUSIVE
from calliindex.writer.auto.profile import AMOUNT, Profiles, pooled, profile_of
from calliindex.writer.auto.reference import ENOUGH, paired_ratios

_JOINING = np.log(CONCLUSIVE)
_PARTING = -np.log(CONCLUSIVE)
_STANDS_ALONE = 2 * ENOUGH  # Characters.
_FEWEST, _STEADY = 5, 40


def runs(lines: Sequence[NDArray[np.floating]]) -> list[range]:
    """Part a block's lines, given as their glyphs' traits, wherever the hand plainly changes."""
    profiles = np.array([profile_of(line) for line in lines])

    def parted(start: int, end: int) -> list[range]:
        cuts = [
            (float(paired_ratios(before, after[None])[0]), at)
            for at in range(start + 1, end)
            for before, after in [(pooled(profiles[start:at]), pooled(profiles[at:end]))]
            if min(before[AMOUNT], after[AMOUNT]) >= ENOUGH
        ]
        ratio, at = min(cuts, default=(0.0, start))
        return parted(start, at) + parted(at, end) if ratio < _PARTING else [range(start, end)]

    return parted(0, len(lines))


def group(profiles: Profiles) -> list[int | None]:
    """Number the hands from 1, as they first appear. None is too little writing to place.

    The likest two groups are joined. Short pieces are pooled, and so gain as they go; between long
    ones this is average linkage.
    """
    count, groups = len(profiles), profiles.copy()
    leaders, is_open = np.arange(count), np.ones(count, bool)
    ratios = np.array([paired_ratios(one, groups) for one in groups]).reshape(count, count)
    np.fill_diagonal(ratios, -np.inf)
    while ratios.flat[best := ratios.argmax()] >= _JOINING:
        a, b = sorted(divmod(int(best), count))
        amounts = groups[[a, b], AMOUNT]
        groups[a], leaders[leaders == b], is_open[b] = pooled(groups[[a, b]]), a, False
        if amounts.min() < _STEADY:
            joined = paired_ratios(groups[a], groups[is_open])
        else:  # A blend of two hands would be like everybody's.
            joined = np.average(ratios[[a, b]][:, is_open], axis=0, weights=amounts)
        ratios[a, is_open] = ratios[is_open, a] = joined
        ratios[b] = ratios[:, b] = ratios[a, a] = -np.inf
    amounts = groups[:, AMOUNT]
    # A scrap is a hand of its own only if it is unlike all the larger ones.
    nearest = np.where(amounts > amounts[:, None], ratios, -np.inf).max(axis=1, initial=-np.inf)
    stands = (amounts >= _STANDS_ALONE) | ((amounts >= _FEWEST) & (nearest < 0))
    numbers = np.cumsum(is_open & stands)
    return [int(numbers[leader]) if stands[leader] else None for leader in leaders]
