"""Drawing ink of any size in the square on which the features are defined."""

import cv2
import numpy as np

from calliindex.writer.ink import Mask

FRAME = 160
"""Pixels a side: 20 × 20 direction blocks of 8, and 16 × 16 density cells of 10."""


def in_square(mask: Mask, side: int = FRAME) -> Mask:
    """Scale a 0/1 picture to fit (side, side), centred and with its aspect kept."""
    scale = side / max(mask.shape)
    height, width = (max(1, round(length * scale)) for length in mask.shape)
    smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    cover = cv2.resize(mask.astype(np.float32), (width, height), interpolation=smoothing)
    # A hairline in a large scan covers under half of any reduced pixel, yet is still ink.
    is_hairline = scale < 1 and cover[cover >= 0.5].sum() < cover.sum() / 2
    top, left = (side - height) // 2, (side - width) // 2
    square = np.zeros((side, side), np.uint8)
    square[top : top + height, left : left + width] = cover > 0 if is_hairline else cover >= 0.5
    return square


def cropped(mask: Mask) -> Mask:
    """The ink's bounding box."""
    x, y, width, height = cv2.boundingRect(mask)
    return mask[y : y + height, x : x + width]
