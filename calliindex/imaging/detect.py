"""Box the characters and stamps of a picture of any size, from coarse scales to fine ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, around, shared_area
from calliindex.imaging.decode import Pixels
from calliindex.imaging.layout.sizes import median_by_area
from calliindex.networks import finder
from calliindex.networks.resize import resized

_FINEST = 2.0
_TILE = 1024  # Input pixels. It bounds the memory that a picture of any size needs.
_OVERLAP = 96  # Half of the largest box, and some context.
_EVERYWHERE_UNTIL = 0.2, 350
"""A scale, and a mean side in input pixels. Any coarser, small writing could leave no trace."""
_BEST_SIDE = 45  # Input pixels.
_OFF_BEST = 0.12  # The score that a box loses for each octave from that side.
_LOOK_CLOSER_BELOW = 24  # Input pixels.
_DWARFS = 56
"""Beside text of this many pixels, marks that show only when enlarged are print, and illegible."""
_SURE = 0.45
_TINY = 0.6, 16  # A probability, and the cells of the heat map that must reach it.
_BAR = 2.2  # Times as long as it is thick.
_SAME = 0.55  # Intersection over union.
_REPEAT = 0.6  # Of the smaller box, inside the other.


@dataclass(frozen=True)
class Candidates:
    boxes: NDArray[np.int64]
    """(n, 4) x, y, width and height, within the picture."""
    scores: NDArray[np.float32]
    is_stamp: NDArray[np.bool_]
    scales: NDArray[np.float64]
    """At which each was seen."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @property
    def sides(self) -> NDArray[np.int64]:
        """The longer side of each."""
        return np.maximum(self.boxes[:, 2], self.boxes[:, 3])

    def listed(self) -> list[Box]:
        return [(x, y, w, h) for x, y, w, h in self.boxes.tolist()]


def glance(pixels: Pixels) -> Candidates:
    """What a thumbnail of the whole picture shows: one character, a few, or none."""
    whole = 0, 0, pixels.shape[1], pixels.shape[0]
    return _without_repeats(_look(pixels, whole, whole, finder.GLANCE / max(whole))[0])


def detect(pixels: Pixels, glanced: Candidates) -> Candidates:
    """Double the scale for as long as, and only where, the writing is small."""
    height, width = pixels.shape[:2]
    found, unsettled = [glanced], [(0, 0, width, height)]
    least_scale, least_side = _EVERYWHERE_UNTIL
    # A scroll starts where its height can hold a box.
    coarsest = max(
        1.4 * finder.GLANCE / max(width, height), 3 * finder.SMALLEST / min(width, height)
    )
    scale = min(2.0 ** math.ceil(math.log2(coarsest)), _FINEST)
    while unsettled and scale <= _FINEST:
        is_coarse = scale < least_scale or scale * math.sqrt(width * height) < least_side
        tiles, unsettled = list(_tiles(unsettled, scale, width, height)), []
        for core, window in tiles:
            seen, small = _look(pixels, window, core, scale)
            found.append(seen)
            unsettled += [core] if is_coarse and scale < 1 else small
        scale *= 2
        if scale > 1 and _text_size(found) > _DWARFS:
            break
    columns = zip(*(vars(one).values() for one in found), strict=True)
    return _with_bars_joined(_without_repeats(Candidates(*map(np.concatenate, columns))))


def _text_size(found: Sequence[Candidates]) -> float:
    """The median of the sure boxes by area, if there are enough to be a text."""
    sides = np.concatenate([one.sides[one.scores > 0.7] for one in found])
    return median_by_area(sides.astype(float)) if len(sides) >= 12 else 0.0


def _tiles(
    parts: Sequence[Box], scale: float, width: int, height: int
) -> Iterator[tuple[Box, Box]]:
    """Cores that cover the parts, each with the larger window through which it is seen."""
    overlap, step = math.ceil(_OVERLAP / scale), (_TILE - _OVERLAP) / scale
    for x, y, w, h in parts:
        across, down = (
            pairwise(
                np.linspace(start, start + side, math.ceil(side / step) + 1, dtype=int).tolist()
            )
            for start, side in ((x, w), (y, h))
        )
        for (x0, x1), (y0, y1) in product(across, down):
            left, top = max(0, x0 - overlap), max(0, y0 - overlap)
            right, bottom = min(width, x1 + overlap), min(height, y1 + overlap)
            # Shrinking by a whole factor is several times quicker.
            factor = max(1, min(round(1 / scale), right - left, bottom - top))
            wide, tall = ((side // factor) * factor for side in (right - left, bottom - top))
            yield (x0, y0, x1 - x0, y1 - y0), (left, top, wide, tall)


def _look(pixels: Pixels, window: Box, core: Box, scale: float) -> tuple[Candidates, list[Box]]:
    """The boxes centred in the core, and any part of the core that needs a closer look."""
    left, top, width, height = window
    size = max(1, round(width * scale)), max(1, round(height * scale))
    seen = finder.look(resized(pixels[top : top + height, left : left + width], *size))
    origin, zoom = np.array((left, top)), np.divide((width, height), size)
    starts = (seen.boxes[:, :2] * zoom).round().clip(0, (width - 1, height - 1))
    ends = (
        ((seen.boxes[:, :2] + seen.boxes[:, 2:]) * zoom).round().clip(starts + 1, (width, height))
    )
    boxes = np.hstack([starts + origin, ends - starts]).astype(np.int64)
    # With a little slack, lest two tiles each leave a box on their border to the other.
    offsets = boxes[:, :2] + boxes[:, 2:] / 2 - core[:2]
    slack = finder.STRIDE / scale
    is_own = np.flatnonzero(((offsets >= -slack) & (offsets < np.add(core[2:], slack))).all(axis=1))
    found = Candidates(boxes, seen.scores, seen.is_stamp, np.full(len(boxes), scale))[is_own]

    if scale >= _FINEST:
        return found, []
    small = found[(found.sides * scale < _LOOK_CLOSER_BELOW) & (found.scores > _SURE)]
    tiny = np.argwhere(seen.tiny > _TINY[0])[:, ::-1] * finder.STRIDE * zoom + origin
    points = np.vstack(
        [small.boxes[~small.is_stamp, :2], tiny[: len(tiny) * (len(tiny) >= _TINY[1])]]
    )
    return found, _around(points, 2 * _LOOK_CLOSER_BELOW / scale, core)


def _around(points: NDArray[np.float64], reach: float, core: Box) -> list[Box]:
    if not len(points):
        return []
    low = np.maximum(points.min(axis=0) - reach, core[:2]).astype(int)
    high = np.minimum(points.max(axis=0) + reach, np.add(core[:2], core[2:])).astype(int)
    part = int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])
    return [part] if shared_area(part, core) else []


def _without_repeats(found: Candidates) -> Candidates:
    """Of boxes of one kind that lie mostly within each other, keep the best.

    Those that nearly coincide with it are one mark seen at several scales, and are averaged.
    """
    if len(found) < 2:
        return found
    worth = found.scores - _OFF_BEST * np.abs(np.log2(found.sides * found.scales / _BEST_SIDE))
    starts, ends = found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]
    areas, is_open = found.boxes[:, 2:].prod(axis=1), np.ones(len(found), bool)
    by_left = np.argsort(starts[:, 0])
    lefts, reached = starts[by_left, 0], np.maximum.accumulate(ends[by_left, 0])
    kept, means = [], []
    for best in np.argsort(-worth).tolist():
        if is_open[best]:
            kept.append(best)
            near = by_left[
                reached.searchsorted(starts[best, 0]) : lefts.searchsorted(ends[best, 0])
            ]
            shared = np.minimum(ends[best], ends[near]) - np.maximum(starts[best], starts[near])
            common, alike = (
                shared.clip(0).prod(axis=1),
                found.is_stamp[near] == found.is_stamp[best],
            )
            same = near[alike & (common > _SAME * (areas[best] + areas[near] - common))]
            weights = np.exp(worth[same] / _OFF_BEST)
            means.append(weights @ np.hstack([starts[same], ends[same]]) / weights.sum())
            is_open[near[alike & (common > _REPEAT * np.minimum(areas[best], areas[near]))]] = False
    corners = np.array(means).reshape(-1, 4).round().astype(np.int64)
    boxes = np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - corners[:, :2], 1)])
    return replace(found[np.array(kept, np.intp)], boxes=boxes)


def _with_bars_joined(found: Candidates) -> Candidates:
    """Two 一 that together are no taller than they are wide are a widely spaced 二."""
    boxes, kept = found.boxes.copy(), np.ones(len(found), bool)
    bars = np.flatnonzero((boxes[:, 2] > _BAR * boxes[:, 3]) & ~found.is_stamp)
    for upper in bars[np.argsort(boxes[bars, 1])].tolist():
        x, y, w, h = boxes[upper]
        left, top, wide, tall = boxes[bars].T
        is_level = np.abs(left + wide / 2 - x - w / 2) < 0.2 * np.minimum(w, wide)
        is_close = (top > y + h / 2) & (top + tall - y < 0.85 * np.maximum(w, wide))
        if kept[upper] and len(lower := bars[is_level & is_close & kept[bars]]):
            boxes[upper], kept[lower] = around(boxes[[upper, *lower]].tolist()), False
    return replace(found, boxes=boxes)[kept]
