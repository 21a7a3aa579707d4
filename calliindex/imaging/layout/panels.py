"""Divide the main text into pages and registers, and leave out a facing page's cut column."""

from itertools import pairwise

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.frame import Course, Frame
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, median, split
from calliindex.imaging.layout.sizes import FULL_SIZE, LARGER
from calliindex.imaging.layout.tracing import trace

_TOUCHING = 0.08  # Of a character. The ink of a cut one may stop just short of the edge.
_CUT = 0.72  # Of the usual width. A whole column's characters are never so narrow on average.
_CUT_AND_APART = 0.88  # The same, beyond a gutter.
_GUTTER = 1.45  # Times the spacing of lines.
_BAND = 1.2  # Times the pitch. A grid's rows are even to well within this.
_WIDE_BAND = 1.4  # The pause between two verses of a column is less.
_FILLED = 0.55  # Of a register's cells. Lists and tables, which are read through, fill fewer.


def cut_by_edge(centres: Floats, sides: Floats, width: float, spacing: float) -> Flags:
    """The marks in a column of which the left or right edge of the picture leaves only a part."""
    cut = np.zeros(len(centres), bool)
    widths, full = sides[:, 0], sides.max(axis=1) >= FULL_SIZE
    for inset in (centres[:, 0], width - centres[:, 0]):
        touching = full & (inset - widths / 2 < _TOUCHING)
        if touching.sum() < 2:
            continue
        depth = median(inset[touching] + widths[touching] / 2)
        strip = inset < depth
        inner = full & ~strip
        if not inner.any() or touching.sum() < 0.6 * (full & strip).sum():
            continue
        usual = median(widths[inner])
        apart = inset[inner].min() - (depth - usual / 2) > 1.15 * spacing
        if median(widths[touching]) < usual * (_CUT_AND_APART if apart else _CUT):
            cut |= strip
    return cut if (full & ~cut).any() else np.zeros_like(cut)


def panels(frame: Frame, members: Indices, course: Course) -> list[Indices]:
    """Pages, and the registers of each, in reading order."""
    if course.direction == Direction.LEFTWARDS:
        return [members]
    if course.direction == Direction.ROWS:
        # Rows break off at a word's or a sentence's end, so their gutter must be wider.
        pages = _pages(frame.along, frame.size, members, 2 * _GUTTER * course.pitch)
        deep = all(np.ptp(frame.across[page]) > 1.5 * course.spacing for page in pages)
        return pages if deep else [members]
    title, members = _title(frame, members)
    pages = _pages(frame.across, frame.size, members, _GUTTER * course.spacing)
    return [*title, *(one for page in pages for one in _registers(frame, page, course))]


def _pages(place: Floats, size: Floats, members: Indices, least: float) -> list[Indices]:
    """Cut at the widest gap, if that leaves more than a line on each side."""
    members = members[np.argsort(place[members], kind="stable")]
    places, sizes = place[members], size[members]
    inner = np.minimum(places[:-1] - places[0], places[-1] - places[1:]) > 0.7
    # The characters of a frontispiece are far apart only because they are large.
    gaps = inner * np.diff(places) / np.maximum(1, np.minimum(sizes[:-1], sizes[1:]))
    if not len(gaps) or gaps.max() < least:
        return [members]
    at = int(gaps.argmax()) + 1
    return [members[:at], members[at:]]


def _title(frame: Frame, members: Indices) -> tuple[list[Indices], Indices]:
    """Take off large characters that stand above the whole text, as on the head of a stele."""
    large = frame.size[members] > LARGER
    if large.sum() < 2 or large.all():
        return [], members
    above = frame.along[members] + frame.length[members] / 2 < frame.along[members[~large]].min()
    if (large & above).sum() < 2:
        return [], members
    return [members[large & above]], members[~(large & above)]


def _registers(frame: Frame, members: Indices, course: Course) -> list[Indices]:
    members = members[np.argsort(frame.along[members], kind="stable")]
    along, half = frame.along[members], frame.length[members] / 2
    # In freehand columns the centres are at any height, so the paper must be clear as well.
    clear = (
        np.minimum.accumulate((along - half)[::-1])[-2::-1]
        - np.maximum.accumulate(along + half)[:-1]
    )
    parts = split(members, (np.diff(along) > _BAND * course.pitch) & (clear > 0.4))
    registers = [[parts[0]]]
    for upper, lower in pairwise(parts):
        if _are_registers(frame, upper, lower, course):
            registers.append([])
        registers[-1].append(lower)
    return [np.concatenate(register) for register in registers]


def _are_registers(frame: Frame, upper: Indices, lower: Indices, course: Course) -> bool:
    """Whether a blank band has a block of text on each side, and is no gap in one block."""
    axes, depths = [], []
    for part in (upper, lower):
        lines = trace(frame, part, 1.0, course.spacing)
        counts = np.array([len(line) for line in lines], float)
        depth = float(np.sort(counts)[3 * len(counts) // 4])
        cells = (np.ptp(frame.points(part), axis=0) / (course.pitch, course.spacing) + 1).prod()
        if len(lines) < 2 or depth < 2 or len(part) < max(6, _FILLED * cells):
            return False
        axes.append(np.array([frame.across[line].mean() for line in lines]))
        depths.append(depth)
    above, below = axes
    if min(len(above), len(below)) < 3 and depths[0] != depths[1]:
        return False  # Two columns can break at one height by chance.
    after = np.searchsorted(above, below).clip(1, len(above) - 1)
    shift = np.minimum(np.abs(below - above[after]), np.abs(below - above[after - 1]))
    if median(shift) > 0.2 * course.spacing:
        return True
    # The columns run on, as they would after a pause or a whole number of empty cells.
    last, first = frame.along[upper[-len(above) :]], frame.along[lower[: len(below)]]
    if first[0] - last[-1] < _WIDE_BAND * course.pitch:
        return False
    rows = (median(first) - median(last)) / course.pitch
    return depths[0] == depths[1] or (min(depths) > 2 and abs(rows - round(rows)) > 0.15)
