"""Bringing part of a scan to the size that a network takes."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SAMPLES = 16
"""Along each side of an output pixel. Averaging more of a huge scan would only take time."""


def resized(pixels: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """(height, width, 3), from a grey or RGB picture of any size."""
    if abs(pixels.strides[1]) > abs(pixels.strides[0]):  # OpenCV would copy a turned view whole.
        return np.ascontiguousarray(resized(pixels.swapaxes(0, 1), height, width).swapaxes(0, 1))
    for axis in (0, 1):
        if pixels.strides[axis] < 0:
            return np.flip(resized(np.flip(pixels, axis), width, height), axis).copy()
    down, across = (
        max(1, side // (_SAMPLES * wanted))
        for side, wanted in zip(pixels.shape[:2], (height, width), strict=True)
    )
    part = pixels[::down, ::across]
    is_shrunk = max(part.shape[0] / height, part.shape[1] / width) > 1.5
    method = cv2.INTER_AREA if is_shrunk else cv2.INTER_LINEAR
    sized = cv2.resize(part, (width, height), interpolation=method)
    return np.asarray(sized if sized.ndim == 3 else cv2.merge([sized] * 3), np.uint8)
