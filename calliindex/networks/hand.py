"""The hand network: how a glyph's strokes are formed, whatever it says and whichever pen drew it.

It pools the glyph network's middle layer to second order (Lin et al., 2015), and projects that on
axes along which writers differ more than one writer's pages, pens and scans do.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.networks import runtime
from calliindex.networks.glyph import Table, shrunk
from calliindex.vocabulary import STYLES

KINDS = ("pen", "screen", *STYLES)
"""A pen on paper, a stylus or finger on a screen, and the brush in each script."""

# The parts of a glyph's traits. All but the last two have unit length.
PEN, BRUSH = slice(0, 384), slice(384, 576)
"""The hand among pen writers, and among brush writers."""
PEN_TEXT, BRUSH_TEXT = slice(576, 608), slice(608, 640)
"""What was written, likewise."""
TEXT = slice(PEN_TEXT.start, BRUSH_TEXT.stop)
LOOK = slice(640, 768)
"""What one sitting's glyphs have in common: the hand, but the pen and the scanner too."""
KIND = slice(LOOK.stop, LOOK.stop + len(KINDS))
"""Probabilities."""
WEIGHT = KIND.stop
"""The log of the stroke's width, in pixels of the glyph."""
SIZE = WEIGHT + 1

_BATCH = 8
_THINNEST = 6.0  # Pixels of the glyph. The network hardly sees a hairline.


def traits(inks: Sequence[NDArray[np.uint8]]) -> Table:
    """(n, SIZE) for one or more (128, 128) glyphs."""
    shown, weights = prepared(inks)
    return np.column_stack([*runtime.load("hand").run(_BATCH, inks=shown), weights])


def prepared(
    inks: Sequence[NDArray[np.uint8]] | NDArray[np.uint8],
) -> tuple[NDArray[np.uint8], Table]:
    """What the network is shown, and each glyph's weight."""
    widths = np.array(list(map(stroke_width, inks)), np.float32).clip(1)
    return shrunk(map(_thickened, inks, (_THINNEST - widths) / 2)), np.log(widths)


def stroke_width(ink: NDArray[np.uint8]) -> float:
    """Twice the area over the length of the outline."""
    mask = (ink > 127).view(np.uint8)
    loops, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return 2 * cv2.countNonZero(mask) / (1 + sum(cv2.arcLength(loop, True) for loop in loops))


def _thickened(ink: NDArray[np.uint8], pixels: float) -> NDArray[np.uint8]:
    if pixels <= 0:
        return ink
    away = cv2.distanceTransform((ink <= 127).view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(np.maximum(ink, 255 * (pixels + 1 - away).clip(0, 1)), np.uint8)
