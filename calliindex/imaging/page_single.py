"""Tell one character from several."""

import cv2
import numpy as np

from calliindex.imaging.contrast import Mask
from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink import Box

_SMALL_PICTURE = 400  # Pixels. A glance at anything larger could miss small writing.
_GLANCE = 96


def plainly_one_character(pixels: Pixels) -> bool:
    """Say, at a glance, whether a small picture's marks are too few and compact for a page."""
    if max(pixels.shape[:2]) > _SMALL_PICTURE:
        return False
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    while max(grey.shape) > 1.5 * _GLANCE:
        grey = cv2.pyrDown(grey)
    mask = cv2.threshold(cv2.blur(grey, (2, 2)), 0, 1, cv2.THRESH_OTSU)[1]
    mask = np.asarray(1 - mask if mask.mean() > 0.5 else mask, np.uint8)
    aspect, crossings = _shape(mask)
    return bool(mask.any() and aspect < 1.6 and crossings < 3.6)


def are_several(mask: Mask, boxes: list[Box]) -> bool:
    """Say whether boxes are characters in their own right, and not the parts of one."""
    if len(boxes) < 2:
        return False
    kept = np.zeros_like(mask)
    for x, y, w, h in boxes:
        kept[y : y + h, x : x + w] = mask[y : y + h, x : x + w]
    aspect, crossings = _shape(kept)
    return aspect > 1.8 or (crossings > 4.5 and len(boxes) > 3)


def _shape(mask: Mask) -> tuple[float, float]:
    """Return the ink's long side over its short, and how many strokes a line through it meets."""
    x, y, w, h = cv2.boundingRect(mask)
    if not w:
        return 1, 0
    ink = np.pad(mask[y : y + h, x : x + w], 1)
    starts = np.count_nonzero(ink[1:] > ink[:-1]) + np.count_nonzero(ink[:, 1:] > ink[:, :-1])
    return max(w, h) / min(w, h), float(starts / (w + h))
