"""Group a page's strokes into lines, and the lines into characters."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.contrast import Mask
from calliindex.imaging.ink import Box
from calliindex.imaging.page_marks import Pieces, without_rules
from calliindex.imaging.page_profile import divide, pitch_of, smoothed

SMALLEST_CHARACTER = 7  # Pixels.


@dataclass(frozen=True)
class Writing:
    characters: list[Box]
    small_print: list[Box]
    """Characters in a much finer stroke than the others."""
    in_rows: bool
    size: float
    """The length of a typical character's shorter side."""


def find_writing(mask: Mask) -> Writing | None:
    """Cut a mask of ink into characters; None if it holds none."""
    pieces = _cleaned(mask)
    if not pieces.area.any():
        return None
    size, stroke = _size(pieces), pieces.typical(pieces.stroke)
    fine = (pieces.stroke < 0.6 * stroke) & (pieces.extent < 0.45 * size)
    speck = pieces.extent < 0.13 * size
    bold = pieces.mask(~fine & ~speck)
    characters, in_rows = _characters(bold)
    if not characters:
        return None
    characters = [_with_nearby(box, pieces.boxes[1:][(fine | speck)[1:]]) for box in characters]
    rest = pieces.mask((fine | speck) & (pieces.area > 5))
    for x, y, w, h in characters:
        rest[y : y + h, x : x + w] = 0
    shorter = float(np.median([min(box[2:]) for box in characters]))
    return Writing(characters, clusters(rest, 0.03 * size, 0.14 * size), in_rows, shorter)


def clusters(mask: Mask, gap: float, smallest: float) -> list[Box]:
    """Return the boxes of compact groups of marks that lie within `gap` of each other."""
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((int(gap) | 1,) * 2, np.uint8))
    stats = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
    least = max(smallest, SMALLEST_CHARACTER)
    return [(x, y, w, h) for x, y, w, h, area in stats if min(w, h) >= least and area > w * h / 4]


def _cleaned(mask: Mask) -> Pieces:
    """Drop the hairlines of grids, short rules, and whatever is too large for a character."""
    pieces = Pieces.of(mask)
    if not pieces.area.any():
        return pieces
    if (stroke := pieces.typical(pieces.stroke, 0.6)) > 5:
        mask = np.asarray(
            cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8
        )
        pieces = Pieces.of(mask)
    size = _size(pieces)
    pieces = Pieces.of(without_rules(mask, max(2.3 * size, 24)))
    if not pieces.area.any():
        return pieces
    size, stroke = _size(pieces), pieces.typical(pieces.stroke)
    length = pieces.area / pieces.stroke
    straight = length < 1.5 * pieces.extent
    thin = pieces.boxes[:, 2:].min(axis=1) < 0.07 * pieces.extent
    line = straight & (
        (pieces.extent > 2 * size)
        | (pieces.extent > 0.4 * size) & (pieces.stroke < 0.4 * stroke)
        | (pieces.extent > 1.3 * size) & thin
    )
    blot = (pieces.stroke > 3 * stroke) & (pieces.stroke > 0.3 * size)
    return Pieces.of(pieces.mask(~line & ~blot))


def _sides(pieces: Pieces) -> tuple[float, float]:
    """Estimate a character's width and height from the larger pieces, which span theirs."""
    width, height = (pieces.typical(pieces.boxes[:, axis], 0.7) for axis in (2, 3))
    return min(width, 1.6 * height), min(height, 1.6 * width)


def _size(pieces: Pieces) -> float:
    return max(_sides(pieces))


def _characters(mask: Mask) -> tuple[list[Box], bool]:
    """Cut into columns, or into rows where there are plainly no columns."""
    pieces = Pieces.of(mask)
    if not pieces.area.any():
        return [], False
    width, height = _sides(pieces)
    y, x = np.nonzero(mask)
    piece = pieces.labels[y, x]
    across, down = _straightened(x, y, width), _straightened(y, x, height)
    one_row = np.ptp(down) < 1.9 * height and np.ptp(across) > 1.3 * np.ptp(down)
    lined = _banding(down, height) > 2.2 * _banding(across, width)
    in_rows = bool(one_row or (lined and np.ptp(across) > 4 * width))
    if in_rows:
        across, down, width, height = down, across, height, width
    boxes = []
    for members in _cut_lines(across, down, piece, width, height):
        left, top = int(x[members].min()), int(y[members].min())
        box = left, top, int(x[members].max()) + 1 - left, int(y[members].max()) + 1 - top
        if max(box[2:]) >= SMALLEST_CHARACTER:
            boxes.append(box)
    return boxes, in_rows


def _cut_lines(
    across: NDArray[Any], along: NDArray[Any], piece: NDArray[Any], width: float, height: float
) -> list[NDArray[Any]]:
    """Return the indices of each character's pixels, given where they lie in upright lines."""
    profile = np.bincount(across)
    lines = _groups(across, piece, divide(profile, pitch_of([profile], width)))
    guide = np.bincount(along)
    profiles = [np.bincount(along[line], minlength=len(guide)) for line in lines]
    breadths = np.array([np.ptp(np.percentile(across[line], [2, 98])) + 1 for line in lines])
    usual = np.quantile(breadths, 0.5, weights=[len(x) for x in lines], method="inverted_cdf")
    narrow = breadths < 0.6 * usual
    full = [profile for profile, small in zip(profiles, narrow, strict=True) if not small]
    pitch = pitch_of(full, max(height, 0.6 * usual))
    characters = []
    for line, profile, breadth, small in zip(lines, profiles, breadths, narrow, strict=True):
        if small:
            cuts = divide(profile, pitch_of([profile], max(breadth, SMALLEST_CHARACTER)))
        else:
            cuts = divide(profile, pitch, guide)
        characters += [line[part] for part in _groups(along[line], piece[line], cuts)]
    return characters


def _groups(position: NDArray[Any], piece: NDArray[Any], cuts: NDArray[Any]) -> list[NDArray[Any]]:
    """Share pixels out between the cuts. A piece that only reaches over a cut stays whole."""
    part = np.searchsorted(cuts, position, side="right")
    area = np.bincount(piece)
    home = np.searchsorted(cuts, np.bincount(piece, position) / area.clip(1), side="right")
    at_home = np.bincount(piece, part == home[piece]) > 0.8 * area
    part = np.where(at_home[piece], home[piece], part)
    order = np.argsort(part, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(part[order])) + 1)


def _straightened(across: NDArray[Any], along: NDArray[Any], size: float) -> NDArray[Any]:
    """Shear the positions by the slope, up to 7 degrees, that makes the lines most distinct."""

    def sheared(slope: float, step: int) -> NDArray[Any]:
        moved = np.rint(across[::step] - slope * along[::step]).astype(int)
        return np.asarray(moved - moved.min())

    def distinctness(slope: float) -> float:
        profile = np.pad(np.bincount(sheared(slope, len(across) // 8000 + 1)), int(size))
        return float((smoothed(profile, 0.1 * size) ** 2).sum() * (1 - 0.2 * abs(slope)))

    return sheared(max(np.linspace(-0.12, 0.12, 25), key=distinctness), 1)


def _banding(position: NDArray[Any], size: float) -> float:
    """Measure how strongly the ink gathers in lines: 0 when it is spread evenly."""
    profile = np.bincount(position)
    broad = smoothed(profile, size) / smoothed(np.ones(len(profile)), size)
    return float(np.abs(smoothed(profile, 0.1 * size) - broad).sum() / profile.sum())


def _with_nearby(box: Box, small: NDArray[Any]) -> Box:
    """Grow a box over the dots and hairlines at its edge."""
    low, high = np.array(box[:2]), np.add(box[:2], box[2:])
    starts, ends = small[:, :2], small[:, :2] + small[:, 2:]
    centres, slack = (starts + ends) / 2, 0.06 * max(box[2:])
    near = ((centres > low - slack) & (centres < high + slack)).all(axis=1)
    low, high = np.vstack([low, starts[near]]).min(0), np.vstack([high, ends[near]]).max(0)
    return int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])
