"""A reference population: how alike two samples are when one of its people wrote both, or two did.

The cosine of two profiles becomes a likelihood ratio by logistic regression, whose slope and offset
follow the quality of the samples (Mandasari et al., 2013). `training.hands` fits the numbers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calliindex.networks import hand
from calliindex.writer.answers import ErrorRates
from calliindex.writer.auto.profile import AMOUNT, Profiles

Doubles = NDArray[np.float64]


class Space(NamedTuple):
    """The parts of the traits that one population uses."""

    hand: slice
    text: slice
    narrow: float
    """What the texts of two of its samples seldom share more than."""


SPACES = {
    "pen": Space(hand.PEN, hand.PEN_TEXT, 0.025),
    "brush": Space(hand.BRUSH, hand.BRUSH_TEXT, 0.06),
}
_TEXT_IN_HAND = 0.45
"""Whatever two people's samples share in their text, they share this much of it in the hand."""
_USUAL_TEXT, _CHANCE_TEXT = 0.03, 0.18  # What one hand's pages share, and any two glyphs.
_VARIED = 70  # Characters.
_STRONG = 0.04
_HALF_KNOWN = 15  # Characters.
_SCREEN = hand.KIND.start + hand.KINDS.index("screen")


@dataclass(frozen=True)
class Population:
    name: str
    writers: int
    weights: list[list[float]]
    """(3, qualities), for `calibrated`."""
    ranges: list[list[float]]
    """(2, qualities): the least and the most that were seen."""
    bounds: list[list[float]]
    """Rows of an amount of writing, the least and the greatest log ratio that the trials support,
    and the `strength` beyond which such writing is unlike any that was seen."""
    errors: list[ErrorRates]

    def log_ratios(self, these: Profiles, those: Profiles, kinship: float = 1.0) -> Doubles:
        """Natural logs of: likelihood if one person wrote both / if two did. They broadcast.

        Any two samples of one collection share its scanner, its school and its kind of text, as
        DNA profiles share ancestry. `kinship` is how much of that has not been taken out of them.
        """
        cosines, qualities = measures(these, those, SPACES[self.name], kinship)
        return calibrated(np.array(self.weights), cosines, qualities.clip(*np.array(self.ranges)))

    def relevance(self, these: Profiles, those: Profiles) -> Doubles:
        """From 1 down to 0, the share of a log ratio that stands.

        The trials are on varied text. Where both samples keep to a few characters, or to a kind of
        mark that the reference lacks, strangers match by chance far more often than in them.
        """
        shared, most = _same_text(these, those, SPACES[self.name])
        return np.asarray(1 / (1 + (shared / most) ** 4), float)

    def bounded(self, log_ratios: Doubles, amounts: NDArray[np.floating]) -> Doubles:
        known, least, most, _ = np.array(self.bounds).T
        return log_ratios.clip(np.interp(amounts, known, least), np.interp(amounts, known, most))

    def is_unusual(self, profiles: Profiles) -> NDArray[np.bool_]:
        known, *_, most = np.array(self.bounds).T
        limits = np.interp(np.log(profiles[..., AMOUNT]), np.log(known), most)
        return np.asarray(strength(profiles, SPACES[self.name]) > limits)

    def errors_for(self, amount: float) -> ErrorRates:
        """Those measured for the nearest amount of writing."""
        return min(self.errors, key=lambda rates: abs(np.log(rates.characters / amount)))


def strength(profiles: Profiles, space: Space) -> NDArray[np.float32]:
    """How far a hand lies from the population's middle, squared, less the noise of its mean."""
    means = profiles[..., space.hand]
    return np.asarray(_dot(means, means) - 1 / profiles[..., AMOUNT])


def measures(
    these: Profiles, those: Profiles, space: Space, kinship: float | Doubles
) -> tuple[Doubles, Doubles]:
    """(...) cosines, and (..., qualities). Neither depends on which sample comes first."""

    def ordered(one: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
        return [np.minimum(one, other), np.maximum(one, other)]

    a, b = these[..., space.hand], those[..., space.hand]
    steady, noisy = ordered(these[..., AMOUNT] ** -0.5, those[..., AMOUNT] ** -0.5)
    thin, thick = ordered(these[..., hand.WEIGHT], those[..., hand.WEIGHT])
    screens = (one[..., _SCREEN] * (space.hand == hand.PEN) for one in (these, those))
    both_on_screen, on_screen = ordered(*screens)
    # The same characters, or the same kind of them, look alike whoever writes them.
    shared = _TEXT_IN_HAND * _same_text(these, those, space)[0] * (kinship > 0)
    rests = [np.maximum(_dot(one, one) - shared, _dot(one, one) / 4) for one in (a, b)]
    qualities = [
        *(np.ones_like(noisy), noisy, np.log(noisy) / 2, steady, np.log(steady) / 2),
        *(noisy * steady, kinship * (1 - noisy)),
        *((thick - thin) * (1 - on_screen), (thick - thin) * on_screen, (thick + thin) / 2 - 2),
        *(on_screen - both_on_screen, both_on_screen),
        # Two strong hands may point one way only because they are strange in the same way.
        *ordered(*(kinship * _known_strength(one, space) for one in (these, those))),
    ]
    cosines = (_dot(a, b) - shared) / (np.sqrt(rests[0] * rests[1]) + 1e-6)
    return np.asarray(cosines, float), np.stack(qualities, -1).astype(float)


def _same_text(these: Profiles, those: Profiles, space: Space) -> tuple[Profiles, Profiles]:
    """What their texts share beyond chance, and the most of that which the trials cover."""
    a, b = these[..., AMOUNT], those[..., AMOUNT]
    by_chance = _CHANCE_TEXT / np.sqrt(a * b)
    shared = _dot(these[..., space.text], those[..., space.text]) - _USUAL_TEXT - by_chance
    # What a long and varied text shares with another is a rare hand, and not its few characters.
    return shared.clip(0), space.narrow * (1 + (np.maximum(a, b) / _VARIED) ** 2) + by_chance


def _known_strength(profiles: Profiles, space: Space) -> NDArray[np.float32]:
    """From 0 to 1, since a rare hand must still be able to match itself."""
    amounts = profiles[..., AMOUNT]
    known = strength(profiles, space) * (amounts - 1) / (amounts + _HALF_KNOWN)
    return np.asarray(np.tanh(known / _STRONG))


def calibrated(weights: Doubles, cosines: Doubles, qualities: Doubles) -> Doubles:
    """Now and then a person writes as unlike themselves as a stranger would, which sets a floor."""
    slope, offset, floor = np.moveaxis(qualities @ weights.T, -1, 0)
    mixed = np.logaddexp(np.exp(slope) * (cosines - offset), floor)
    return np.asarray(mixed - np.logaddexp(0, floor))


def _dot(these: NDArray[np.float32], those: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.einsum("...i,...i->...", these, those))
