"""The texture of a character's outline, whatever the character says.

Joint histograms of measures along the outline, after the contour hinge of Bulacu and Schomaker
(2007). Their square roots make Euclidean distance the Hellinger distance.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.outline import Floats, Outline, trace

OUTLINE = 2566

_SHARPEST_BENDS = (1.2, 1.8, 2.2, 2.6)  # Radians, for each leg of the outline.


def outline_histograms(mask: NDArray[np.uint8]) -> Floats:
    """Return (OUTLINE,) for a 0/1 mask with some ink. Its size and margins make no difference."""
    outline = trace(mask)
    return np.concatenate([*_course(outline), *_weight(outline)])


def _course(outline: Outline) -> list[Floats]:
    """Which way the outline runs and how it bends."""
    tangent, ahead, behind = outline.tangent, outline.ahead, outline.behind
    bend = np.angle(ahead * behind.conj())
    chord = tangent[:, None] * (ahead + behind)
    hinges = [
        _joint(_around(behind[:, leg] * tangent, 16), _along(bend[:, leg], -most, most, 11))
        for leg, most in enumerate(_SHARPEST_BENDS)
    ]
    return [
        *hinges,
        _joint(_around(tangent * ahead[:, 2], 48)),
        _joint(_around(chord[:, 2], 16), _along(bend[:, 2], -0.5, 0.5, 7)),
        _joint(_around(chord[:, 3], 16), _along(bend[:, 3], -0.6, 0.6, 7)),
        _joint(*(_along(np.angle(leg[:, 1]), -1, 1, 9) for leg in (ahead, behind))),
        _joint(_around(tangent, 12), _place(outline)),
        _joint(_around(tangent, 8), _along(bend[:, 1], -1, 1, 3), _place(outline)),
    ]


def _weight(outline: Outline) -> list[Floats]:
    """Where strokes are thick or thin, how they taper and how closely they lie."""
    coarse, medium, fine = (_around(outline.tangent, count) for count in (8, 12, 16))
    width = np.log(outline.width)
    relative = width - np.median(width)
    pressure = _along(relative, -0.5, 0.5, 5)
    bend = np.angle(outline.ahead[:, 1] * outline.behind[:, 1].conj())
    progress = (outline.position * outline.tangent.conj()).real
    ending = np.abs(outline.ahead[:, 3]) - np.abs(outline.behind[:, 3])
    return [
        _joint(fine, _along(width, 1, 3.6, 9)),
        _joint(medium, _along(np.log(outline.gap), 0.5, 3.7, 6)),
        _joint(fine, _along(outline.taper, -0.9, 0.9, 9)),
        _joint(medium, _along(outline.taper, -0.3, 0.3, 7)),
        _joint(medium, _along(relative, -0.8, 0.8, 7)),
        _joint(medium, _along(outline.swell[:, 2], -0.7, 0.7, 7)),
        _joint(pressure, _place(outline)),
        _joint(coarse, _along(progress, -1, 1, 3), pressure),
        _joint(coarse, _along(ending, -0.5, 0.5, 3), pressure),
        _joint(_along(width, 1, 3.6, 8), _along(bend, -1.8, 1.8, 11)),
        _joint(coarse, _along(bend, -1.2, 1.2, 5), _along(width, 1.3, 3.3, 5)),
    ]


def _place(outline: Outline) -> Floats:
    """(N, 9): the cell of a 3 x 3 grid over the character."""
    position = outline.position
    return _crossed(_along(position.real, -1, 1, 3), _along(position.imag, -1, 1, 3))


def _around(direction: NDArray[Any], count: int) -> Floats:
    """Share each of (N,) complex directions between two of `count` bins; return (N, count)."""
    offset = np.angle(direction)[:, None] * (count / 2 / np.pi) - np.arange(count, dtype=np.float32)
    return np.asarray(np.maximum(0, 1 - np.abs(offset - count * np.rint(offset / count))))


def _along(values: NDArray[Any], low: float, high: float, count: int) -> Floats:
    """Share each of (N,) values between two of `count` bins; return (N, count)."""
    place = ((values - low) / (high - low)).clip(0, 1)[:, None] * (count - 1)
    return np.asarray(np.maximum(0, 1 - np.abs(place - np.arange(count, dtype=np.float32))))


def _crossed(these: Floats, those: Floats) -> Floats:
    return (these[:, :, None] * those[:, None]).reshape(len(these), -1)


def _joint(first: Floats, *others: Floats) -> Floats:
    """The root of the joint histogram of several (N, bins) measures, flat and of length 1."""
    counts = first.T @ reduce(_crossed, others) if others else first.sum(axis=0)
    return np.asarray(np.sqrt(counts / len(first)).ravel(), np.float32)
