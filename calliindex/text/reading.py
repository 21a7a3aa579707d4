"""From each glyph's guesses to a text."""

from dataclasses import dataclass

from calliindex.text.guesses import Guesses

UNREAD = "□"
"""Stands for a character that cannot be read."""


@dataclass(frozen=True)
class Alternative:
    text: str
    confidence: float


@dataclass(frozen=True)
class Reading:
    text: str | None
    """None if it cannot be read."""
    confidence: float
    """That the likeliest character is right, in whichever of its forms."""
    alternatives: list[Alternative]
    """The likeliest first, without `text`."""


def read(guesses: Guesses) -> list[Reading]:
    """Of a run of characters in reading order."""
    readings = []
    for row in range(len(guesses)):
        best, *rest = (Alternative(*one) for one in guesses.folded(row).items())
        readings.append(Reading(best.text, best.confidence, rest))
    return readings
