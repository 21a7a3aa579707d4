"""SIFT points of one character.

Lowe (2004), "Distinctive image features from scale-invariant keypoints"; Arandjelović and
Zisserman (2012), "Three things everyone should know to improve object retrieval", for RootSIFT.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.ink import GLYPH_SIZE, Glyph

Points = NDArray[np.uint8]
"""(n, 128) SIFT descriptors."""


@dataclass(frozen=True)
class Recipe:
    """How points are described."""

    upright: bool = True
    """Leave patches unturned, because the direction of a stroke is part of its style."""
    root: bool = True
    """Take square roots, so that Euclidean distance compares histograms as Hellinger's does."""


DEFAULT = Recipe()
LITERAL = Recipe(upright=False, root=False)
"""OpenCV's SIFT as it comes."""


@dataclass(frozen=True)
class Keypoints:
    """A character's points and where on its glyph they lie."""

    positions: NDArray[np.float32]
    """(n, 2) x and y in the glyph's pixels."""
    points: Points


def describe(glyph: Glyph, recipe: Recipe = DEFAULT) -> Points:
    """Return the (n, 128) descriptors of a glyph; n is at least 1."""
    return locate(glyph, recipe).points


def locate(glyph: Glyph, recipe: Recipe = DEFAULT) -> Keypoints:
    """Return the descriptors of a glyph with their positions."""
    sift = cv2.SIFT.create()
    # A plain bar has no blob to detect, yet it is writing: describe it as a whole.
    found = sift.detect(glyph.ink, None) or [
        cv2.KeyPoint(GLYPH_SIZE / 2, GLYPH_SIZE / 2, GLYPH_SIZE / 6, 0)
    ]
    found, histograms = sift.compute(glyph.ink, _upright(found) if recipe.upright else found)
    if recipe.root:
        histograms = 512 * np.sqrt(histograms / histograms.sum(axis=1, keepdims=True).clip(1))
    positions = np.array([keypoint.pt for keypoint in found], np.float32)
    return Keypoints(positions, histograms.clip(0, 255).astype(np.uint8))


def _upright(keypoints: Sequence[cv2.KeyPoint]) -> list[cv2.KeyPoint]:
    """Keep one of the keypoints that differ only in direction, and point it along the x axis."""
    distinct = {(keypoint.pt, keypoint.size): keypoint for keypoint in keypoints}
    for keypoint in distinct.values():
        keypoint.angle = 0
    return list(distinct.values())
