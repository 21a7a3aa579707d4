"""Which way lines run and lean, and the characters as seen along them."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, median, nearest

_CONE = 0.8  # A tangent: the steepest skew and a line's wandering, but short of the diagonal.
_LONGEST_PLAQUE = 10  # Characters. A longer row is a line of prose, however thick its pen.
_STEEPEST = math.radians(25)
_LEAST_SCATTER = math.radians(2)  # A few characters can line up better than this by chance.


class Kind(Enum):
    """What the writing's looks say of its direction."""

    MODERN = auto()
    """Print or a pen, which often run in rows."""
    ANCIENT = auto()
    """Seal or clerical script, which do not, however thin or closely set."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Course:
    direction: Direction
    tilt: float
    """Radians anticlockwise by which the lines are turned; 0 when unsure."""
    pitch: float
    """From one character to the next."""
    spacing: float
    """From one line to the next."""


@dataclass(frozen=True)
class Frame:
    """Every mark, turned so that reading goes up `along` and then up `across`.

    Lengths are in units of the main text's size.
    """

    along: Floats
    across: Floats
    length: Floats
    breadth: Floats
    size: Floats

    @classmethod
    def of(cls, centres: Floats, sides: Floats, direction: Direction, tilt: float) -> "Frame":
        x, y = _upright(centres, tilt)
        width, height = sides.T
        size = np.maximum(width, height)
        if direction == Direction.COLUMNS:
            return cls(y, -x, height, width, size)
        return cls(x if direction == Direction.ROWS else -x, y, width, height, size)

    def points(self, members: Indices) -> Floats:
        return np.column_stack([self.along[members], self.across[members]])


@dataclass(frozen=True)
class _Links:
    """The steps from characters to their nearest neighbours downwards, or to the right."""

    count: int
    tilt: float
    step: float
    gap: float
    """The paper between the two."""
    scatter: float
    """How far the neighbour typically is off the straight line."""


def find_course(centres: Floats, sides: Floats, kind: Kind) -> Course:
    """Read the course from characters of about unit size."""
    found, steps = nearest(centres)
    dx, dy = steps[..., 0], steps[..., 1]
    down = _links(found, dy, dx, sides[:, 1])
    right = _links(found, dx, -dy, sides[:, 0])
    if right.count and down.count <= 0.1 * right.count:
        short = len(centres) <= _LONGEST_PLAQUE
        is_plaque = kind == Kind.ANCIENT or (short and kind == Kind.UNKNOWN)
        direction = Direction.LEFTWARDS if is_plaque else Direction.ROWS
    elif _are_rows(down, right, kind):
        direction = Direction.ROWS
    else:
        return Course(Direction.COLUMNS, down.tilt, down.step, right.step)
    return Course(direction, right.tilt, right.step, down.step)


def _are_rows(down: _Links, right: _Links, kind: Kind) -> bool:
    """Columns are the rule, and the way to read a grid, so rows need evidence."""
    if right.count < (4 if kind == Kind.MODERN else 8):
        return False
    # Characters that form no columns are a quarter of their pitch out of line, on average.
    disorder, leading = down.scatter / right.step, down.gap - right.gap
    no_columns = disorder > 0.13 and down.scatter > 1.5 * right.scatter
    if kind == Kind.MODERN:
        return no_columns or (right.gap < 0.4 and leading > 0.3)
    if no_columns and right.count >= 20 and leading > 0.1:
        return True
    straight = right.scatter < min(0.2, 1.5 * down.scatter)
    return kind == Kind.UNKNOWN and straight and disorder > 0.08 and leading > 0.35


def _links(found: Indices, ahead: Floats, aside: Floats, lengths: Floats) -> _Links:
    in_cone: Flags = np.abs(aside) < _CONE * ahead
    start = np.flatnonzero(in_cone.any(axis=1))
    if not len(start):
        return _Links(0, 0.0, 1.2, 0.2, 0.0)
    rank = in_cone[start].argmax(axis=1)
    end, forth, off = found[start, rank], ahead[start, rank], aside[start, rank]
    angles = np.arctan2(off, forth)
    tilt = median(angles)
    spread = max(median(np.abs(angles - tilt)), _LEAST_SCATTER)
    straight = np.abs(angles - tilt) <= 3 * spread
    tilt = _over_long_runs(
        len(found), start[straight], end[straight], forth[straight], off[straight]
    )
    step = forth * math.cos(tilt) + off * math.sin(tilt)
    scatter = median(np.abs(off * math.cos(tilt) - forth * math.sin(tilt)))
    sure = len(start) > 1 and 3 * spread / math.sqrt(len(start)) < abs(tilt) < _STEEPEST
    gap = median(step - (lengths[start] + lengths[end]) / 2)
    return _Links(len(start), tilt if sure else 0.0, median(step), gap, scatter)


def _over_long_runs(count: int, start: Indices, end: Indices, forth: Floats, off: Floats) -> float:
    """The tilt over up to eight links in a row, in which a line's wandering cancels out."""
    onward, run = np.arange(count), np.zeros(count, complex)
    onward[start], run[start] = end, forth + 1j * off
    for _ in range(3):
        run, onward = run + run[onward], onward[onward]
    run = run[start]
    return median(np.angle(run[run.real >= median(run.real)]))


def _upright(centres: Floats, tilt: float) -> tuple[Floats, Floats]:
    x, y = centres.T
    return x * math.cos(tilt) - y * math.sin(tilt), x * math.sin(tilt) + y * math.cos(tilt)
