"""The ink network: which pixels in and around a box are one character's own strokes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from calliindex.networks import runtime
from calliindex.networks.resize import resized

SIDE = 128

_MARGIN = 0.12  # Of the box's longer side. It shows the paper, and strokes that the box cut off.
_BATCH = 4  # Larger ones overflow a core's cache.


@dataclass(frozen=True)
class View:
    """What the network is shown of a box."""

    window: Box
    pixels: NDArray[np.uint8]
    """(128, 128, 3): the window, stretched to a square."""
    hint: tuple[float, float, float, float]
    """The box's left, top, right and bottom, as shares of the window."""


def view(pixels: NDArray[np.uint8], box: Box) -> View:
    x, y, w, h = box
    margin = round(_MARGIN * max(w, h)) + 1
    left, top = max(0, x - margin), max(0, y - margin)
    part = pixels[top : y + h + margin, left : x + w + margin]
    height, width = part.shape[:2]
    hint = (x - left) / width, (y - top) / height, (x + w - left) / width, (y + h - top) / height
    return View((left, top, width, height), resized(part, SIDE, SIDE), hint)


def cover(views: Sequence[View]) -> NDArray[np.uint8]:
    """(n, 128, 128): 255 where a pixel is surely the character's ink, and 0 where it is not."""
    pixels = np.array([one.pixels for one in views])
    hints = np.array([one.hint for one in views], np.float32)
    return runtime.load("ink").run(_BATCH, pixels=pixels, hints=hints)[0]
