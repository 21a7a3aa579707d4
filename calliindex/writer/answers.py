"""What the writer recognisers answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    writer: str
    score: float
    """Higher is better. Its scale depends on the method."""


@dataclass(frozen=True)
class Identification:
    writer: str | None
    """None when rejected."""
    reason: str | None
    """Why it was rejected, as a short plain phrase."""
    confidence: float
    """From 0 to 1: how strongly the evidence favours the first candidate."""
    candidates: list[Candidate]
    """Best first, also when rejected."""


@dataclass(frozen=True)
class Verification:
    writer: str
    log10_likelihood_ratio: float
    """How much likelier the samples are if this writer wrote them than if another did."""
    reason: str | None = None
    """Set when the evidence is too thin to weigh, and the ratio is then 1."""
