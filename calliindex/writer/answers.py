"""What the writer recognisers answer."""

from dataclasses import dataclass
from enum import StrEnum

CONCLUSIVE = 25
"""The odds from which a verdict is given, either way."""

# The scale of the European Network of Forensic Science Institutes (2015), by the least log10 ratio.
_SCALE = (
    (4, "very strong"),
    (3, "strong"),
    (2, "moderately strong"),
    (1, "moderate"),
    (0.3, "weak"),
)


class Verdict(StrEnum):
    NAMED = "named"
    NONE_OF_THESE = "none-of-these"
    INCONCLUSIVE = "inconclusive"
    SAME = "same"
    DIFFERENT = "different"


@dataclass(frozen=True)
class Candidate:
    writer: str
    score: float
    """Higher is better. Its scale depends on the method."""


@dataclass(frozen=True)
class Identification:
    writer: str | None
    """None unless the verdict is `named`."""
    reason: str | None
    """Why nobody is named, as a short plain phrase."""
    confidence: float
    """From 0 to 1: how strongly the evidence favours the first candidate."""
    candidates: list[Candidate]
    """Best first, also when nobody is named."""
    verdict: Verdict


@dataclass(frozen=True)
class ErrorRates:
    """Shares of the trials in which so many characters were compared with a longer sample."""

    population: str
    writers: int
    characters: int
    same_called_same: float
    same_called_different: float
    different_called_same: float
    different_called_different: float


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    """`same`, `different` or `inconclusive`."""
    log10_likelihood_ratio: float
    """How much likelier the writing is if one person wrote it all than if two did."""
    likelihood_ratio: float
    support: str
    """The ratio in words."""
    reason: str | None
    """Why it is inconclusive."""
    error_rates: ErrorRates | None


@dataclass(frozen=True)
class Verification(Comparison):
    """A comparison of questioned writing with an enrolled writer's."""

    writer: str


def inconclusive(reason: str) -> Identification:
    return Identification(None, reason, 0.0, [], Verdict.INCONCLUSIVE)


def in_words(log10_ratio: float) -> str:
    side = "one hand" if log10_ratio > 0 else "two hands"
    words = next((words for least, words in _SCALE if abs(log10_ratio) >= least), None)
    return f"{words} support for {side}" if words else "no support either way"
