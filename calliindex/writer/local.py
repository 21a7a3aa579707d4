"""Text-independent description of one character. `local_model.LocalModel` compares them.

The texture part joins histograms over the points of the outline, after the contour hinge of Bulacu
and Schomaker (2007) and the direction-by-width feature of Brink et al. (2012). It is measured at
a standard size, so margins and resolution do not enter. The frame part holds size and position.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.local_contour import Floats, Outline, trace

TEXTURE = slice(0, 2279)
FRAME = slice(TEXTURE.stop, TEXTURE.stop + 13)
SIZE = FRAME.stop

_SHARPEST_TURNS = (1.2, 1.8, 2.2, 2.6)  # Radians, for each length of leg.


def describe(mask: NDArray[np.uint8], framed: bool = True) -> NDArray[np.float16]:
    """Return (SIZE,) for a 0/1 mask that holds some ink. The FRAME part is NaN unless `framed`."""
    if not mask.any():
        raise ValueError("A blank mask has no writing to describe.")
    vector = np.full(SIZE, np.nan, np.float16)
    outline = trace(mask)
    counts = [(first @ second.T).ravel() for first, second in _pairs(outline)]
    # The square root evens out the variance of common and rare bins.
    vector[TEXTURE] = np.sqrt(np.concatenate(counts) / len(outline.width))
    if framed:
        vector[FRAME] = _placement(mask)
    return vector


def _pairs(outline: Outline) -> Iterator[tuple[Floats, Floats]]:
    """Pairs of (bins, N) memberships. Each pair makes one joint histogram."""
    tangent, ahead, behind = outline.tangent, outline.ahead.T, outline.behind.T
    turn = np.angle(ahead * behind.conj())
    course = tangent * (ahead + behind)
    coarse, medium, fine = (_around(tangent, bins) for bins in (8, 12, 16))
    place = _both(_within(outline.position.real, 1, 3), _within(outline.position.imag, 1, 3))
    width = np.log(outline.width)
    weight = width - np.median(width)
    heavy = _within(weight, 0.5, 5)

    # Corners, curves and slant.
    for leg, sharpest in enumerate(_SHARPEST_TURNS):
        yield _around(tangent * behind[leg], 16), _within(turn[leg], sharpest, 11)
    yield _around(course[2], 16), _within(turn[2], 0.5, 7)
    yield _around(course[3], 16), _within(turn[3], 0.6, 7)
    yield _within(np.angle(ahead[1]), 1, 9), _within(np.angle(behind[1]), 1, 9)
    yield _around(tangent * ahead[2], 48), np.ones((1, len(tangent)), np.float32)

    # Layout.
    yield medium, place
    yield medium, _between(np.log(outline.gap), 0.5, 3.7, 6)

    # The width of strokes, and where they carry their weight.
    yield fine, _between(width, 1, 3.6, 9)
    yield _between(width, 1, 3.6, 8), _within(turn[1], 1.8, 11)
    yield _between(width, 1.2, 3.4, 5), place
    yield medium, _within(weight, 0.8, 7)
    yield heavy, place
    yield _both(coarse, _within((outline.position * tangent.conj()).real, 1, 3)), heavy
    yield _both(coarse, _within(np.abs(ahead[3]) - np.abs(behind[3]), 0.5, 3)), heavy

    # How strokes swell and thin.
    yield fine, _within(outline.taper, 0.9, 9)
    yield medium, _within(outline.taper, 0.3, 7)
    yield medium, _within(outline.swell[:, 2], 0.7, 7)
    yield medium, _within(outline.swell[:, 3], 0.7, 7)


def _between(values: Floats, low: float, high: float, bins: int) -> Floats:
    """Share each value between its two nearest bins. The end bins take what lies beyond."""
    place = np.clip((values - low) / (high - low), 0, 1) * (bins - 1)
    distance = np.abs(place - np.arange(bins, dtype=np.float32)[:, None])
    return np.asarray(np.maximum(0, 1 - distance))


def _within(values: Floats, limit: float, bins: int) -> Floats:
    return _between(values, -limit, limit, bins)


def _around(directions: NDArray[np.complex64], bins: int) -> Floats:
    shares = _within(np.angle(directions), np.pi, bins + 1)
    shares[0] += shares[-1]
    return shares[:-1]


def _both(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _placement(mask: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Position, size and pen, each in units of about its spread within one hand."""
    side = max(mask.shape)
    moments = cv2.moments(mask, binaryImage=True)
    area = moments["m00"]
    centre = np.array([moments["m10"], moments["m01"]]) / area / side
    variance = (np.array([moments["mu20"], moments["mu02"]]) / area + 1) / side**2
    corner, box = np.reshape(cv2.boundingRect(mask), (2, 2)) / side
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    length = (1 + sum(cv2.arcLength(contour, True) for contour in contours)) / side
    return np.hstack(
        [
            (centre - 0.5) / 0.035,
            (corner + box / 2 - 0.5) / 0.035,
            np.log(variance.sum()) / 0.35,
            np.log(box.max()) / 0.2,
            box / (0.06, 0.11),
            np.sqrt(variance) / (0.015, 0.03),
            np.log(area / side**2 / length) / 0.15,
            np.log(length) / 0.55,
            moments["mu11"] / area / side**2 / variance.sum() / 0.08,
        ]
    )
