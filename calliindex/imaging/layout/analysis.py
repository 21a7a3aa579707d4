"""Arrange the boxes of a page's characters into blocks and lines, with roles and reading order."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Direction
from calliindex.imaging.layout.additions import find_additions
from calliindex.imaging.layout.body import find_body
from calliindex.imaging.layout.evidence import Looks, Page
from calliindex.imaging.layout.frame import find_course
from calliindex.imaging.layout.panels import cut_by_edge
from calliindex.imaging.layout.sizes import text_size
from calliindex.vocabulary import Role

_LEAST_SKEW = 2.0  # Degrees. Handwriting leans this much by itself.
_TYPICAL = 0.72  # Of the text's size. Notes and colophons, which keep their own pitch, are less.
_ORDER = (Role.MAIN, Role.NOTE, Role.COLOPHON, Role.CAPTION)


@dataclass(frozen=True)
class Marks:
    """The characters of one page, which is upright to within a skew."""

    boxes: NDArray[np.integer]
    """(n, 4): x, y, width and height."""
    styles: NDArray[np.floating]
    """(n, 5): the probabilities of `vocabulary.STYLES`."""
    printed: NDArray[np.floating]
    """The probability of being type."""
    penned: NDArray[np.floating]
    """The probability of being written with a pen."""
    weights: NDArray[np.floating]
    """The mean width of a stroke, over the box's longer side."""


@dataclass(frozen=True)
class Block:
    role: Role
    direction: Direction
    lines: list[list[int]]
    """Indices into `Marks`, in reading order."""


@dataclass(frozen=True)
class Analysis:
    blocks: list[Block]
    """The main text in reading order, then notes, colophons and captions. A mark may be in none."""
    skew: float
    """Degrees anticlockwise that would set the lines upright; 0 when slight or unsure."""


def analyse(marks: Marks, width: int, height: int) -> Analysis:
    """Lay out the marks of a picture of this size. Their order does not matter."""
    if not len(marks.boxes):
        return Analysis([], 0.0)
    order = np.lexsort(marks.boxes.T)
    boxes = marks.boxes[order].astype(float)
    sides = boxes[:, 2:].clip(1)
    centres = boxes[:, :2] + sides / 2
    unit = text_size(centres, sides.max(axis=1), marks.printed[order].astype(float))
    centres, sides = centres / unit, sides / unit
    traits = marks.styles, marks.printed, marks.penned, marks.weights
    looks = Looks(*(trait[order].astype(float) for trait in traits))

    typical = np.flatnonzero(sides.max(axis=1) >= _TYPICAL)
    course = find_course(centres[typical], sides[typical], looks.kind(typical))
    page = Page(centres, sides, looks, course)
    free = np.ones(len(boxes), bool)
    if course.direction == Direction.COLUMNS:
        free = ~cut_by_edge(centres, sides, width / unit, course.spacing)
    parts = find_body(page, np.flatnonzero(free))
    for part in parts:
        free[np.concatenate(part.lines)] = False
    text = [np.concatenate(part.lines) for part in parts if part.role == Role.MAIN]
    parts += find_additions(page, np.flatnonzero(free), text)

    blocks = [
        Block(role, direction, [order[line].tolist() for line in lines])
        for role, direction, lines in sorted(parts, key=lambda part: _ORDER.index(part.role))
    ]
    skew = -math.degrees(course.tilt)
    return Analysis(blocks, skew if abs(skew) >= _LEAST_SKEW else 0.0)
