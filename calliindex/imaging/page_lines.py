"""Group a page's strokes into lines, and the lines into characters."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.contrast import Mask
from calliindex.imaging.ink import Box
from calliindex.imaging.page_marks import Pieces, quantile, without_rules
from calliindex.imaging.page_profile import divide, pitch_of, smoothed

SMALLEST_CHARACTER = 7  # Pixels.
_SMALL_PRINT = 0.55  # Of the main text's size.


@dataclass(frozen=True)
class Writing:
    characters: list[Box]
    small_print: list[Box]
    """Characters that are much smaller or finer than the others."""
    in_rows: bool
    size: float
    """The length of a typical character's longer side."""


def find_writing(mask: Mask) -> Writing | None:
    """Cut a mask of ink into characters; None if it holds none."""
    pieces = _cleaned(mask)
    if not pieces.area.any():
        return None
    sides, stroke = _sides(pieces), pieces.typical(pieces.stroke)
    size = max(sides)
    fine = (pieces.stroke < 0.6 * stroke) & (pieces.extent < 0.45 * size)
    slight = (fine | (pieces.extent < 0.13 * size)) & (pieces.area > 0)
    lines, in_rows = _lines(pieces.mask(~slight), sides)
    lines = [[box for box in line if _is_character(box, pieces, stroke, size)] for line in lines]
    if not (lines := [line for line in lines if line]):
        return None
    sizes = [np.quantile([max(box[2:]) for box in line], 0.6) for line in lines]
    usual = quantile(sizes, [sum(w * h for _, _, w, h in line) for line in lines])
    characters = [
        _with_nearby(_trimmed(box, pieces, usual), pieces.boxes[slight])
        for line, line_size in zip(lines, sizes, strict=True)
        for box in line
        if line_size >= _SMALL_PRINT * usual
    ]
    rest = pieces.mask(pieces.area > 5)
    for x, y, w, h in characters:
        rest[y : y + h, x : x + w] = 0
    return Writing(characters, _small_print(rest, usual), in_rows, usual)


def _is_character(box: Box, pieces: Pieces, stroke: float, size: float) -> bool:
    """Rule out a blot, and a patch of small print."""
    x, y, w, h = box
    area = np.bincount(pieces.labels[y : y + h, x : x + w].ravel(), minlength=len(pieces.area))
    area[0] = 0
    weight = np.average(pieces.stroke, weights=area) / stroke
    span = quantile(pieces.extent, area, 0.8) / size
    blot = area.sum() > 0.6 * w * h and weight > 1.8
    return not (blot or (weight < 0.7 and span < 0.55) or span < 0.25)


def _small_print(mask: Mask, size: float) -> list[Box]:
    """Cut each block of what is left beside the main text, at the block's own size."""
    found = []
    for x, y, w, h in clusters(mask, 0.25 * size, 0.12 * size, 0.05):
        block = mask[y : y + h, x : x + w]
        lines, _ = _lines(block, _sides(Pieces.of(block)))
        boxes = [(x + a, y + b, c, d) for line in lines for a, b, c, d in line]
        found += [box for box in boxes if min(box[2:]) >= max(SMALLEST_CHARACTER, 0.1 * size)]
    return found


def clusters(mask: Mask, gap: float, smallest: float, fill: float) -> list[Box]:
    """Return the boxes of groups of marks within `gap` of each other that fill a share of them."""
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((int(gap) | 1,) * 2, np.uint8))
    return [
        (x, y, w, h)
        for x, y, w, h, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
        if min(w, h) >= max(smallest, SMALLEST_CHARACTER)
        and mask[y : y + h, x : x + w].mean() > fill
    ]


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
    blot = (pieces.stroke > 2 * stroke) & (
        (pieces.stroke > 0.35 * size) | (pieces.extent > 2 * size)
    )
    return Pieces.of(pieces.mask(~line & ~blot))


def _sides(pieces: Pieces) -> tuple[float, float]:
    """Estimate a character's width and height from pieces whose boxes overlap."""
    width, height = (pieces.typical(pieces.boxes[:, axis], 0.7) for axis in (2, 3))
    width, height = min(width, 1.6 * height), min(height, 1.6 * width)
    size = max(width, height)
    filled = np.zeros(pieces.labels.shape, np.uint8)
    for x, y, w, h in pieces.boxes[(pieces.extent > 0.2 * size) & (pieces.extent < 2 * size)]:
        filled[y : y + h, x : x + w] = 1
    groups = cv2.connectedComponentsWithStats(filled)[2][1:]
    # Larger groups have run on into their neighbours.
    groups = groups[groups[:, 2:4].max(axis=1) < 2.2 * size]
    if groups[:, 4].sum() <= 0.5 * filled.sum():
        return width, height
    wider, taller = (quantile(groups[:, axis], groups[:, 4]) for axis in (2, 3))
    return max(width, min(wider, 1.3 * taller)), max(height, min(taller, 1.3 * wider))


def _size(pieces: Pieces) -> float:
    return max(_sides(pieces))


def _lines(mask: Mask, sides: tuple[float, float]) -> tuple[list[list[Box]], bool]:
    """Cut into columns of characters, or into rows where there are plainly no columns."""
    y, x = np.nonzero(mask)
    if not len(x):
        return [], False
    piece = cv2.connectedComponents(mask)[1][y, x]
    width, height = sides
    across, down = _straightened(x, y, width), _straightened(y, x, height)
    one_row = np.ptp(down) < 1.9 * max(sides) and np.ptp(across) > 1.3 * np.ptp(down)
    lined = _banding(down, height) > 2.2 * _banding(across, width)
    in_rows = bool(one_row or (lined and np.ptp(across) > 4 * width))
    if in_rows:
        across, down, width, height = down, across, height, width
    if (
        (breadth := float(np.ptp(across))) < 2.1 * max(sides)
        and _unparted(across)
        and np.ptp(down) > 1.5 * breadth
    ):
        width, height = breadth + 1, float(np.clip(height, 0.75 * breadth, 1.1 * breadth + 1))
    lines = [
        [
            cv2.boundingRect(np.stack([x[members], y[members]], axis=1).astype(np.int32))
            for members in line
        ]
        for line in _cut_lines(across, down, piece, width, height)
    ]
    return [
        [(a, b, w, h) for a, b, w, h in line if max(w, h) >= SMALLEST_CHARACTER] for line in lines
    ], in_rows


def _cut_lines(
    across: NDArray[Any], along: NDArray[Any], piece: NDArray[Any], width: float, height: float
) -> list[list[NDArray[Any]]]:
    """Return each line's characters as indices of pixels, given where they lie in upright lines."""
    profile = np.bincount(across)
    lines = _groups(across, piece, divide(profile, pitch_of([profile], width)))
    guide = np.bincount(along)
    profiles = [np.bincount(along[line], minlength=len(guide)) for line in lines]
    breadths = np.array([np.ptp(np.percentile(across[line], [2, 98])) + 1 for line in lines])
    usual = quantile(breadths, [len(line) for line in lines])
    narrow = breadths < 0.6 * usual
    full = [profile for profile, small in zip(profiles, narrow, strict=True) if not small]
    pitch = pitch_of(full, float(np.clip(height, 0.6 * usual, 1.3 * usual)))
    characters = []
    for line, profile, breadth, small in zip(lines, profiles, breadths, narrow, strict=True):
        if small:
            cuts = divide(profile, pitch_of([profile], max(breadth, SMALLEST_CHARACTER)))
        else:
            cuts = divide(profile, pitch, guide)
        characters.append([line[part] for part in _groups(along[line], piece[line], cuts)])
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


def _unparted(across: NDArray[Any]) -> bool:
    """Say whether no gutter runs down the middle, as it would between two lines."""
    profile = np.bincount(across)
    middle = profile[len(profile) // 3 : 2 * len(profile) // 3 + 1]
    return bool(middle.min() > 0.1 * profile.mean())


def _banding(position: NDArray[Any], size: float) -> float:
    """Measure how strongly the ink gathers in lines: 0 when it is spread evenly."""
    profile = np.bincount(position)
    broad = smoothed(profile, size) / smoothed(np.ones(len(profile)), size)
    return float(np.abs(smoothed(profile, 0.1 * size) - broad).sum() / profile.sum())


def _trimmed(box: Box, pieces: Pieces, size: float) -> Box:
    """Shrink an outsized box off the small print, scratches or watermark that it has taken in."""
    x, y, w, h = box
    if max(w, h) < 1.15 * size:
        return box
    labels = pieces.labels[y : y + h, x : x + w]
    area = np.bincount(labels.ravel(), minlength=len(pieces.area)) * (pieces.area > 0)
    left, top, width, height = cv2.boundingRect((area > 0.3 * area.max())[labels].astype(np.uint8))
    low = np.array([x + left, y + top])
    spare = np.maximum(size - np.array([width, height]), 0.1 * size)
    centres = pieces.boxes[:, :2] + pieces.boxes[:, 2:] / 2
    near = ((centres > low - spare) & (centres < low + (width, height) + spare)).all(axis=1)
    kept = (area > 0.3 * area.max()) | (near | (pieces.extent > 0.45 * size)) & (area > 0)
    left, top, width, height = cv2.boundingRect(kept[labels].astype(np.uint8))
    return x + left, y + top, width, height


def _with_nearby(box: Box, small: NDArray[Any]) -> Box:
    """Grow a box over the dots and hairlines at its edge."""
    low, high = np.array(box[:2]), np.add(box[:2], box[2:])
    starts, ends = small[:, :2], small[:, :2] + small[:, 2:]
    centres, slack = (starts + ends) / 2, 0.06 * max(box[2:])
    near = ((centres > low - slack) & (centres < high + slack)).all(axis=1)
    low, high = np.vstack([low, starts[near]]).min(0), np.vstack([high, ends[near]]).max(0)
    return int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])
