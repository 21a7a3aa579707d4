"""Lifting a character's ink off its paper, for showing at any size."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink import Cover
from calliindex.imaging.turning import turned
from calliindex.networks import ink as network
from calliindex.networks.resize import resized

_REACH = 5  # Pixels of the network's view, across which a stroke's true edge is sought.
_PAPER, _INK = 0.25, 0.75  # Of the way from the paper's colour to the ink's.
_FILLED = 0.85  # Of the square's side.


def lifted(pixels: Pixels, box: Box, turn: float, side: int) -> Cover:
    """The ink in a box, upright and centred in a square, whether it was light or dark.

    The network says which strokes are the character's own, and the scan where their edges are.
    """
    view = network.view(pixels, box)
    own, (x, y, width, height) = network.cover([view])[0] > 127, view.window
    size = [max(1, round(one * side / max(width, height))) for one in (width, height)]
    colours = resized(pixels[y : y + height, x : x + width], *size)
    near = cv2.dilate(
        own.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_REACH,) * 2)
    )
    if not own.any() or own.all():  # There is no telling ink from paper, so both are shown.
        cover = 1 - colours.mean(axis=2) / 255
    else:
        tones = _tones(colours, np.median(view.pixels[own], 0), np.median(view.pixels[~own], 0))
        cover = tones * cv2.resize(near.astype(np.float32), size)
    return _centred(turned(np.pad(255 * cover, 1).astype(np.uint8), turn), side)


def _tones(
    colours: Pixels, ink: NDArray[np.float64], paper: NDArray[np.float64]
) -> NDArray[np.float64]:
    axis = ink - paper
    way = (colours - paper) @ axis / max(float(axis @ axis), 1.0)
    return np.asarray(((way - _PAPER) / (_INK - _PAPER)).clip(0, 1))


def _centred(cover: Cover, side: int) -> Cover:
    square = np.zeros((side, side), np.uint8)
    x, y, width, height = cv2.boundingRect((cover > cover.max() // 2).view(np.uint8))
    if width:
        wide, tall = (
            max(1, round(one * _FILLED * side / max(width, height))) for one in (width, height)
        )
        top, left = (side - tall) // 2, (side - wide) // 2
        part = cover[y : y + height, x : x + width]
        square[top : top + tall, left : left + wide] = cv2.resize(part, (wide, tall))
    return square
