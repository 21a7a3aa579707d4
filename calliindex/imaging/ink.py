"""Find the ink of a character and draw it the same way whatever it was written on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, centre
from calliindex.imaging.decode import Pixels
from calliindex.imaging.turning import turned
from calliindex.networks import ink as network

GLYPH_SIZE = 128
MARGIN = 8

Cover = NDArray[np.uint8]
"""(height, width), ink 255 and paper 0."""

_SMALLEST_CHARACTER = 7  # Pixels of the input.
_LOOK_CLOSER_BELOW = 0.55  # Of the view's side.
_LOOKS = 4
_ROOM, _MOST_ZOOM = 1.4, 3.5
_AT_ONCE = 64
_SPECK = 0.012
"""A piece with less than this share of the ink is a stroke only if it lies among the others."""
_BESIDE = 5  # Pixels of the view.


@dataclass(frozen=True)
class Glyph:
    """One character's ink, free of its paper."""

    box: Box
    """(x, y, width, height) of the ink in the input's pixels."""
    ink: Cover
    """(128, 128); cropped and centred with the aspect kept."""


def find_ink(pixels: Pixels, turn: float = 0.0) -> Glyph | None:
    """Return the character in a picture of one character, or None when the picture is blank."""
    height, width = pixels.shape[:2]
    window = 0, 0, width, height
    for _ in range(_LOOKS):
        x, y, w, h = window
        [seen] = find_inks(pixels[y : y + h, x : x + w], [(0, 0, w, h)], turn)
        if seen is None:
            return _clear_of_the_edge(pixels, turn)
        glyph = Glyph((x + seen.box[0], y + seen.box[1], *seen.box[2:]), seen.ink)
        if max(glyph.box[2] / w, glyph.box[3] / h) > _LOOK_CLOSER_BELOW:
            break
        # A mere speck of the view may be only part of the character, so close in by steps.
        side = max(_ROOM * max(glyph.box[2:]), max(w, h) / _MOST_ZOOM)
        window = _square(centre(glyph.box), side, width, height)
    return glyph


def find_inks(pixels: Pixels, boxes: Sequence[Box], turn: float = 0.0) -> list[Glyph | None]:
    """The character in each box, turned anticlockwise by so many degrees."""
    glyphs = []
    for start in range(0, len(boxes), _AT_ONCE):
        views = [network.view(pixels, box) for box in boxes[start : start + _AT_ONCE]]
        covers = zip(network.cover(views), views, strict=True)
        glyphs += [_glyph(cover, one.window, turn) for cover, one in covers]
    return glyphs


def draw_glyph(cover: Cover, width: float, height: float) -> Cover:
    """Centre tightly cropped ink, of these true proportions, in a 128 px square.

    Every outline is smoothed alike, so that jagged edges do not give away a picture's source.
    """
    scale = (GLYPH_SIZE - 2 * MARGIN) / max(width, height)
    wide, tall = max(1, round(width * scale)), max(1, round(height * scale))
    top, left = (GLYPH_SIZE - tall) // 2, (GLYPH_SIZE - wide) // 2
    square = np.zeros((GLYPH_SIZE, GLYPH_SIZE), np.uint8)
    square[top : top + tall, left : left + wide] = cv2.resize(cover, (wide, tall))
    smooth = cv2.GaussianBlur(square, (5, 5), 0.9)
    return np.asarray(cv2.addWeighted(smooth, 2.5, smooth, 0, 255 * (0.5 - 2.5 * 0.48)), np.uint8)


def redrawn(glyph: Glyph, degrees: float) -> Glyph:
    """Turned anticlockwise, and fitted to its square again."""
    ink = turned(glyph.ink, degrees)
    if degrees % 90:
        x, y, w, h = cv2.boundingRect((ink > 127).view(np.uint8))
        ink = draw_glyph(ink[y : y + h, x : x + w], w, h) if w else glyph.ink
    return Glyph(glyph.box, ink)


def _glyph(cover: Cover, window: Box, turn: float) -> Glyph | None:
    x, y, w, h = _extent(cover)
    across, down = window[2] / network.SIDE, window[3] / network.SIDE
    if max(w * across, h * down) < _SMALLEST_CHARACTER:
        return None
    ink = draw_glyph(cover[y : y + h, x : x + w], w * across, h * down)
    if ink.max() <= 127 or _is_blot(ink):  # A hairline fades as it is smoothed.
        return None
    return redrawn(Glyph(_scaled((x, y, w, h), window), ink), turn)


def _clear_of_the_edge(pixels: Pixels, turn: float) -> Glyph | None:
    """Without a box, the network can take straight strokes for rules. Rules reach the edge."""
    whole = 0, 0, pixels.shape[1], pixels.shape[0]
    green = network.view(pixels, whole).pixels[..., 1]
    apart = np.abs(green - np.median(green))
    x, y, w, h = cv2.boundingRect((apart > apart.max() / 2).view(np.uint8))
    if min(x, y) == 0 or max(x + w, y + h) == network.SIDE:
        return None
    return find_inks(pixels, [_scaled((x, y, w, h), whole)], turn)[0]


def _scaled(part: Box, window: Box) -> Box:
    """From the network's view of a window to the picture's own pixels."""
    (x, y, w, h), across, down = part, window[2] / network.SIDE, window[3] / network.SIDE
    left, top = math.floor(x * across), math.floor(y * down)
    right, bottom = math.ceil((x + w) * across), math.ceil((y + h) * down)
    return window[0] + left, window[1] + top, right - left, bottom - top


def _square(middle: tuple[float, float], side: float, width: int, height: int) -> Box:
    left, top = (max(0, int(at - side / 2)) for at in middle)
    right, bottom = (math.ceil(at + side / 2) for at in middle)
    return left, top, min(width, right) - left, min(height, bottom) - top


def _is_blot(ink: Cover) -> bool:
    """No character, however heavy, fills nearly all of its convex hull and half of its square."""
    mask = (ink > 127).view(np.uint8)
    area = cv2.countNonZero(mask)
    is_large = area > 0.5 * (GLYPH_SIZE - 2 * MARGIN) ** 2
    return is_large and area > 0.9 * cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype("i4")))


def _extent(cover: Cover) -> Box:
    """The box around the strokes, which an outlying speck must not widen."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((cover > 127).view(np.uint8))
    starts, ends, areas = stats[1:, :2], stats[1:, :2] + stats[1:, 2:4], stats[1:, 4]
    strokes = areas >= _SPECK * areas.sum()
    if not strokes.any():
        return 0, 0, 0, 0
    low, high = starts[strokes].min(axis=0) - _BESIDE, ends[strokes].max(axis=0) + _BESIDE
    kept = ((ends > low) & (starts < high)).all(axis=1)
    (left, top), (right, bottom) = starts[kept].min(axis=0), ends[kept].max(axis=0)
    return int(left), int(top), int(right - left), int(bottom - top)
