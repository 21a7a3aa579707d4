"""Making whole a character of which the finder boxed only one side, as 寸 of 封.

The half often reads as a character, and surely. It is given away by ink beside it, within the
width of its column, that no other box claims.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, around
from calliindex.imaging.decode import Pixels
from calliindex.imaging.detect import Candidates
from calliindex.imaging.ink import Glyph, find_inks
from calliindex.imaging.layout.neighbours import nearest
from calliindex.networks.glyph import Opinions, consult

_DOWN_THE_COLUMN = 0.2
"""In finding neighbours, a step down counts for so much of a step across."""
_ROOM = 0.17
"""Of the column's width: what must be empty beside a box for a part to have been left there."""
_SLACK = 0.08
_INKED = 0.5
"""The contrast beside a box, as a share of that within it."""
_CLAIMED, _SWALLOWED = 0.25, 0.7  # Shares of the added strip, and of another box.
_READ = 0.7
_LOST_LIKENESS = 0.1
"""Two small characters side by side are each more like a character than both together."""


class Whole(NamedTuple):
    box: Box
    glyph: Glyph
    opinion: Opinions


def wholes(
    pixels: Pixels, found: Candidates, glyphs: list[Glyph], opinions: Opinions
) -> tuple[dict[int, Whole], set[int]]:
    """By row, the wider boxes that read as another character, and the rows that they take in."""
    if len(found) < 3 or np.maximum(opinions.penned, opinions.printed).mean() > 0.5:
        return {}, set()  # A pen writes in rows, and print has rules and double notes.
    boxes = found.listed()
    tried = {
        row: wider
        for row, column in enumerate(_columns(found))
        if (wider := _widened(pixels, found, row, column))
    }
    fitted = {
        row: around([boxes[row], glyph.box])
        for row, glyph in zip(tried, find_inks(pixels, [*tried.values()]), strict=True)
        if glyph and glyph.box[2] > (1 + _ROOM) * glyphs[row].box[2]
    }
    inked = zip(fitted.items(), find_inks(pixels, [*fitted.values()]), strict=True)
    offered = [(row, box, glyph) for (row, box), glyph in inked if glyph]
    if not offered:
        return {}, set()
    seen = consult([glyph.ink for *_, glyph in offered])
    better: dict[int, Whole] = {}
    gone: set[int] = set()
    for at in np.argsort(-seen.chances[:, 0]).tolist():
        row, box, glyph = offered[at]
        parts = set(np.flatnonzero(_shared(found, box) > _SWALLOWED * _areas(found)).tolist())
        is_read = seen.chances[at, 0] > _READ and seen.forms[at, 0] != opinions.forms[row, 0]
        is_alike = seen.legibility[at] > opinions.legibility[list(parts)].max() - _LOST_LIKENESS
        if is_read and is_alike and not parts & {*gone, *better}:
            better[row] = Whole(box, glyph, seen[[at]])
            gone |= parts - {row}
    return better, gone


def _columns(found: Candidates) -> NDArray[np.float64]:
    """(n, 2): the left and the right edge of the boxes above and below each."""
    left, top, width, height = found.boxes.T
    middles = np.column_stack([left + width / 2, _DOWN_THE_COLUMN * (top + height / 2)])
    near, steps = nearest(middles)
    sides = found.sides[:, None]
    is_mate = (np.abs(steps[..., 0]) < 0.5 * sides) & (
        np.abs(np.log2(found.sides[near] / sides)) < 1
    )
    is_mate &= near != np.arange(len(found))[:, None]
    columns = np.column_stack([left, left + width]).astype(float)
    for row in np.flatnonzero(is_mate.sum(axis=1) >= 2):
        mates = near[row, is_mate[row]]
        columns[row] = np.median(left[mates]), np.median(left[mates] + width[mates])
    return columns


def _widened(
    pixels: Pixels, found: Candidates, row: int, column: NDArray[np.float64]
) -> Box | None:
    x, y, w, h = found.boxes[row].tolist()
    box = x, y, w, h
    breadth = column[1] - column[0]
    start = max(0, round(column[0] - _SLACK * breadth))
    end = min(pixels.shape[1], round(column[1] + _SLACK * breadth))
    strips = [
        strip
        for strip in ((start, y, x - start, h), (x + w, y, end - x - w, h))
        if strip[2] > (_ROOM + _SLACK) * breadth
        and _contrast(pixels, strip) > _INKED * _contrast(pixels, box)
    ]
    if not strips:
        return None
    wider = around([box, *strips])
    others = _shared(found, wider) - _shared(found, box)
    others[_shared(found, wider) > _SWALLOWED * _areas(found)] = 0
    return wider if others.sum() < _CLAIMED * (wider[2] - w) * h else None


def _contrast(pixels: Pixels, box: Box) -> float:
    x, y, w, h = box
    return float(cv2.meanStdDev(pixels[y : y + h, x : x + w])[1].mean())


def _areas(found: Candidates) -> NDArray[np.int64]:
    return np.asarray(found.boxes[:, 2:].prod(axis=1))


def _shared(found: Candidates, box: Box) -> NDArray[np.int64]:
    """The area that each has in common with this."""
    starts = np.maximum(found.boxes[:, :2], box[:2])
    ends = np.minimum(found.boxes[:, :2] + found.boxes[:, 2:], np.add(box[:2], box[2:]))
    return np.asarray((ends - starts).clip(0).prod(axis=1))
