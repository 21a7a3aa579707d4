"""Reduced copies of a picture, for showing."""

import io
import math

import cv2
import numpy as np
from PIL import Image

from calliindex.imaging.decode import Pixels

_PREVIEW_PIXELS = 6_000_000
_LONGEST_JPEG_SIDE = 30_000


def shrink(pixels: Pixels, scale: float) -> Pixels:
    if scale >= 1:
        return pixels
    size = _scaled_size(pixels, scale)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _scaled_size(pixels: Pixels, scale: float) -> tuple[int, int]:
    return max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))


def preview_scale(pixels: Pixels) -> float:
    """Limits the area, not the longer side, so that a scroll stays legible."""
    height, width = pixels.shape[:2]
    return min(
        1, math.sqrt(_PREVIEW_PIXELS / (height * width)), _LONGEST_JPEG_SIDE / max(height, width)
    )


def make_preview(pixels: Pixels) -> bytes:
    """Averaged by a whole factor and then interpolated, which is far quicker than `shrink`."""
    scale, (height, width) = preview_scale(pixels), pixels.shape[:2]
    if scale < 1:
        size, step = _scaled_size(pixels, scale), min(int(1 / scale), height, width)
        blocks = shrink(pixels[: height - height % step, : width - width % step], 1 / step)
        pixels = np.asarray(cv2.resize(blocks, size, interpolation=cv2.INTER_LINEAR), np.uint8)
    return to_jpeg(pixels)


def to_jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return file.getvalue()
