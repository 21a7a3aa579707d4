"""SIFT points of one character (Lowe, 2004)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.ink import Glyph

Points = NDArray[np.uint8]
"""(n, 128) SIFT descriptors."""


@dataclass(frozen=True)
class Recipe:
    """How points are chosen and described."""

    upright: bool = True


DEFAULT = Recipe()
LITERAL = Recipe(upright=False)


@dataclass(frozen=True)
class Keypoints:
    """A character's points and where on its glyph they lie."""

    positions: NDArray[np.float32]
    """(n, 2) x and y in the glyph's pixels."""
    points: Points


def describe(glyph: Glyph, recipe: Recipe = DEFAULT) -> Points:
    """Return the (n, 128) descriptors of a glyph."""
    return locate(glyph, recipe).points


def locate(glyph: Glyph, recipe: Recipe = DEFAULT) -> Keypoints:
    """Return the descriptors of a glyph with their positions."""
    sift = cv2.SIFT.create()
    found = sift.detect(glyph.ink, None)
    if recipe.upright:
        found = list({(k.pt, k.size): k for k in found}.values())
        for keypoint in found:
            keypoint.angle = 0
    if not found:
        return Keypoints(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
    found, points = sift.compute(glyph.ink, found)
    return Keypoints(np.array([k.pt for k in found], np.float32), points.astype(np.uint8))
