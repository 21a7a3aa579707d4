"""A profile sums up some writing by one hand: its glyphs' mean traits, and how many they were."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calliindex.networks import hand

Profiles = NDArray[np.float32]
"""(..., SIZE)."""

AMOUNT = hand.SIZE
"""How many different characters the writing is worth."""
SIZE = AMOUNT + 1

_COPY, _SAME_CHARACTER = 0.96, 1.3  # The cosine of the hand, and the sum of the two of the text.
_REPEAT = 0.5  # Correlation between one hand's samples of one character.
_BLOCK = 1024  # Repeats are sought among this many neighbours.
_SHOWS_ITS_KIND = 10  # Characters.


def profile_of(traits: NDArray[np.floating]) -> Profiles:
    """Of one or more glyphs. Copies of an image count once, and repeated characters for less."""
    rows = traits.astype(np.float32)
    worth = np.concatenate([_worth(rows[at : at + _BLOCK]) for at in range(0, len(rows), _BLOCK)])
    return np.append(worth @ rows / worth.sum(), worth.sum()).astype(np.float32)


def are_copies(traits: NDArray[np.floating]) -> NDArray[np.bool_]:
    """(n,) whether each glyph is an earlier one again."""
    hands = traits[:, hand.PEN].astype(np.float32)
    return np.asarray(np.tril(hands @ hands.T > _COPY, -1).any(axis=1))


def pooled(profiles: Profiles) -> Profiles:
    amounts = profiles[:, AMOUNT]
    mean = amounts @ profiles[:, :AMOUNT] / amounts.sum()
    return np.append(mean, amounts.sum()).astype(np.float32)


def by_kind(pages: Sequence[NDArray[np.floating]]) -> Profiles:
    """A profile for each tool or script in a writer's pages, since a blend would match none.

    A few characters cannot show their kind, so the short samples make one page together.
    """
    whole = [page for page in pages if len(page) >= _SHOWS_ITS_KIND]
    if short := [page for page in pages if len(page) < _SHOWS_ITS_KIND]:
        whole.append(np.concatenate(short))
    profiles = np.array(list(map(profile_of, whole)))
    kinds = profiles[:, hand.KIND].argmax(axis=1)
    return np.array([pooled(profiles[kinds == kind]) for kind in np.unique(kinds)])


def _worth(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    is_new, text = ~are_copies(rows), rows[:, hand.TEXT]
    repeats = ((text @ text[is_new].T > _SAME_CHARACTER).sum(axis=1) - 1).clip(0)
    return np.asarray(is_new / (1 + _REPEAT * repeats), np.float32)
