"""Rates and errors over a recogniser's answers. A measure of no answers is None."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from calliindex.benchmarks.writer.trials import Answer

_CALIBRATION_BINS = 10


def share(outcomes: Iterable[bool]) -> float | None:
    counted = list(outcomes)
    return sum(counted) / len(counted) if counted else None


def first_is_right(answers: Sequence[Answer]) -> float | None:
    """Accuracy with none rejected."""
    return share(answer.is_right for answer in answers)


def identified(answers: Sequence[Answer]) -> float | None:
    """The share that is right among the answers that name a writer."""
    return share(answer.is_right for answer in answers if answer.is_named)


def rejected(answers: Sequence[Answer]) -> float | None:
    return share(not answer.is_named for answer in answers)


def rejecting(answers: Sequence[Answer], rate: float) -> list[Answer]:
    """The answers with the weakest `rate` of them rejected and all the others named."""
    count = round(rate * len(answers))
    weakest_first = sorted(answers, key=lambda answer: answer.strength)
    return [replace(answer, is_named=place >= count) for place, answer in enumerate(weakest_first)]


def calibration_error(answers: Sequence[Answer]) -> float | None:
    """The mean gap between confidence and the first candidate's accuracy, in ten equal bins."""
    if not answers:
        return None
    confidence = np.array([answer.strength for answer in answers])
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, confidence - np.array([answer.is_right for answer in answers]))
    return float(np.abs(gaps).sum() / len(answers))


def equal_error_rate(genuine: Sequence[float], impostor: Sequence[float]) -> float:
    """The mean of the two error rates at the threshold where they are closest."""
    thresholds = np.unique([*genuine, *impostor])
    missed = np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    accepted = 1 - np.searchsorted(np.sort(impostor), thresholds) / len(impostor)
    closest = np.argmin(np.abs(missed - accepted))
    return float(missed[closest] + accepted[closest]) / 2


def cllr(genuine: Sequence[float], impostor: Sequence[float]) -> float:
    """The cost in bits of log10 likelihood ratios (Brümmer and du Preez, 2006).

    (mean log2(1 + 1 / genuine ratio) + mean log2(1 + impostor ratio)) / 2: saying nothing costs 1.
    """
    bits = np.log2(10)
    missed = np.logaddexp2(0, -bits * np.array(genuine)).mean()
    accepted = np.logaddexp2(0, bits * np.array(impostor)).mean()
    return float(missed + accepted) / 2


def adjusted_rand(truth: Sequence[Hashable], found: Sequence[Hashable]) -> float:
    """Agreement of two groupings: 1 if whole, and 0 by chance (Hubert and Arabie, 1985)."""

    def pairs(labels: Iterable[Hashable]) -> int:
        return sum(math.comb(count, 2) for count in Counter(labels).values())

    expected = pairs(truth) * pairs(found) / math.comb(len(truth), 2)
    most = (pairs(truth) + pairs(found)) / 2
    both = pairs(zip(truth, found, strict=True))
    return (both - expected) / (most - expected) if most > expected else 1.0
