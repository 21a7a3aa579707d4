"""Find the ink of one character and draw it the same way whatever it was written on."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.decode import Pixels

GLYPH_SIZE = 128
MARGIN = 8


@dataclass(frozen=True)
class Glyph:
    """One character's ink, free of its paper."""

    box: tuple[int, int, int, int]
    """(x, y, width, height) of the ink in the input's pixels."""
    ink: NDArray[np.uint8]
    """(128, 128), ink 255 and paper 0; cropped and centred with the aspect kept."""


def find_ink(pixels: Pixels) -> Glyph | None:
    """Return the character in a picture of one character, or None when the picture is blank."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if np.ptp(grey) < 12:
        return None
    _, mask = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 127:
        mask = 255 - mask
    x, y, width, height = cv2.boundingRect(mask)
    scale = (GLYPH_SIZE - 2 * MARGIN) / max(width, height)
    w, h = max(1, round(width * scale)), max(1, round(height * scale))
    ink = np.zeros((GLYPH_SIZE, GLYPH_SIZE), np.uint8)
    left, top = (GLYPH_SIZE - w) // 2, (GLYPH_SIZE - h) // 2
    crop = mask[y : y + height, x : x + width]
    ink[top : top + h, left : left + w] = cv2.resize(crop, (w, h), interpolation=cv2.INTER_AREA)
    return Glyph((x, y, width, height), ink)
