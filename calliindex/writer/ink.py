"""Binarise one character in its frame, so that the ink's brightness says nothing of the writer."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.decode import Pixels

Mask = NDArray[np.uint8]
"""(height, width), ink 1 and paper 0."""

FRAME = 128
"""The longer side of every mask. Small pictures are enlarged first, for sub-pixel outlines."""

_SMALLEST_PICTURE = 7  # Pixels of the input.
_SMALLEST_CHARACTER = 6  # Pixels of the mask.
_LEAST_CONTRAST = 12  # Grey levels.
_LEAST_SEPARATION = 7.0  # Deviations of the paper's grain.
_SOFTEST_EDGE = 12  # Pixels over which ink reaches full strength. Shadows fade more slowly.
_EDGE = 0.27  # Of the strongest ink. Low, to keep hairlines and the tails of strokes.
_FAINTEST_STROKE = 0.4  # Of the strongest ink. A mark that never reaches it is a stain.
_SPECK = 5  # Pixels of area.

_WIDER_THAN_A_STROKE = np.ones((77, 77), np.uint8)
_ACROSS_AN_EDGE = np.ones((5, 5), np.uint8)


def binarise(pixels: Pixels) -> Mask | None:
    """Return the 0/1 ink of the whole frame, its longer side `FRAME` px; None when blank."""
    if max(pixels.shape[:2]) < _SMALLEST_PICTURE:
        return None
    grey = _in_frame(pixels)
    if _ink_is_light(grey):
        grey = 255 - grey
    strength = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, _WIDER_THAN_A_STROKE)
    mask = _cut(np.asarray(strength, np.uint8))
    return None if mask is None else _without_specks(mask)


def _in_frame(pixels: Pixels) -> NDArray[np.uint8]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    scale = FRAME / max(grey.shape)
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, size, interpolation=method), np.uint8)


def _ink_is_light(grey: NDArray[np.uint8]) -> bool:
    """Paper holds most of the rim and of the frame. A close call goes to dark ink."""
    # Uneven light can outweigh thin strokes in a histogram, but strokes still skew the detail.
    detail = grey.astype(np.float32) - cv2.blur(grey, (9, 9))
    skew = float((detail * detail * detail).mean() / ((detail * detail).mean() ** 1.5 + 1e-6))
    if abs(skew) > 1.2:
        return skew > 0
    dark = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1] > 0
    rim = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
    return bool(2 * rim.mean() + dark.mean() > 1.8)


def _cut(strength: NDArray[np.uint8]) -> Mask | None:
    """Cut at a share of the character's own strength, so pale and dark ink give one mask."""
    rough = cv2.threshold(strength, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1] > 0
    if not rough.any() or rough.all():
        return None
    paper = strength[~rough][::7].astype(np.float32)
    level = float(np.median(paper))
    grain = 1.48 * float(np.median(np.abs(paper - level)))
    marks = np.sort(strength[rough])
    full = float(marks[int(0.9 * len(marks))]) - level
    steepest = int(cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, _ACROSS_AN_EDGE).max()) / 4
    if full < max(_LEAST_CONTRAST, _LEAST_SEPARATION * grain) or full > _SOFTEST_EDGE * steepest:
        return None
    ink = strength.astype(np.float32) - level
    mask = ink > np.clip(5 * grain, _EDGE * full, full / 2)
    faintest = np.clip(8 * grain, _FAINTEST_STROKE * full, full)
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    kept = np.zeros(count, np.uint8)
    kept[labels[mask & (ink >= faintest)]] = 1
    return np.asarray(kept.take(labels.astype(np.intp)), np.uint8)


def _without_specks(mask: Mask) -> Mask | None:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    kept = (stats[:, cv2.CC_STAT_AREA] > _SPECK).astype(np.uint8)
    kept[0] = 0
    if not (stats[kept > 0, 2:4] >= _SMALLEST_CHARACTER).any():
        return None
    return np.asarray(kept.take(labels.astype(np.intp)), np.uint8)
