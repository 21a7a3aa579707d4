"""The finder: boxes for the characters and stamps of a picture, at the scale that it is given."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.networks import runtime

STRIDE = 4
SMALLEST, LARGEST = 13, 120
"""The longer sides, in input pixels, that it is taught to box."""
GLANCE = 96
"""The longer side at which it is taught to see a whole picture of one character, or a few."""
CHARACTER, STAMP, TINY = range(3)
"""Its heat maps. After them come a centre's offset, and the logarithms of width and height."""

_MULTIPLE = 32
_NO_PICTURE = 127
_LEAST_SCORE = 0.28
_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Sighting:
    boxes: NDArray[np.float64]
    """(n, 4) x, y, width and height."""
    scores: NDArray[np.float32]
    is_stamp: NDArray[np.bool_]
    tiny: NDArray[np.float32]
    """(height / 4, width / 4): the probability of writing that is too small to box."""


def padded(pixels: NDArray[np.uint8], multiple: int = _MULTIPLE) -> NDArray[np.uint8]:
    down, across = (-side % multiple for side in pixels.shape[:2])
    grey = (_NO_PICTURE,) * 3
    framed = cv2.copyMakeBorder(pixels, 0, down, 0, across, cv2.BORDER_CONSTANT, value=grey)
    return np.asarray(framed, np.uint8)


def look(pixels: NDArray[np.uint8]) -> Sighting:
    """Each peak of a heat map is the centre of a box (Zhou et al., 2019)."""
    maps = runtime.load("finder").run(1, pixels=padded(pixels)[None])[0][0]
    maps = maps[:, : -(-pixels.shape[0] // STRIDE), : -(-pixels.shape[1] // STRIDE)]
    heat = 1 / (1 + np.exp(-maps[: TINY + 1]))
    tops = np.array([cv2.dilate(heat[kind], _AROUND) for kind in (CHARACTER, STAMP)])
    kind, y, x = np.nonzero((heat[:TINY] > _LEAST_SCORE) & (heat[:TINY] == tops))
    sides = np.exp(maps[TINY + 3 :, y, x].T)
    corners = np.column_stack([x, y]) + 0.5 + maps[TINY + 1 : TINY + 3, y, x].T - sides / 2
    return Sighting(
        STRIDE * np.hstack([corners, sides]), heat[kind, y, x], kind == STAMP, heat[TINY]
    )
