"""Arrange the boxes of a page's characters into blocks and lines, with roles and reading order."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Direction
from calliindex.imaging.layout.frame import Course, Frame, find_course
from calliindex.imaging.layout.insertions import abreast, fill
from calliindex.imaging.layout.neighbours import Floats, Indices, clusters, grouped, median
from calliindex.imaging.layout.panels import cut_by_edge, panels
from calliindex.imaging.layout.roles import Looks, added_role, are_main, are_strays
from calliindex.imaging.layout.sizes import FULL_SIZE, text_size
from calliindex.imaging.layout.tracing import trace
from calliindex.vocabulary import Role

_LEAST_SKEW = 2.0  # Degrees. Handwriting leans this much by itself.
_TOGETHER = 2.4  # Characters. The lines of one colophon or caption are closer than this.
_MANY_GLOSSES = 6


@dataclass(frozen=True)
class Marks:
    """The characters of one page, which is upright to within a skew."""

    boxes: NDArray[np.integer]
    """(n, 4): x, y, width and height."""
    styles: NDArray[np.floating]
    """(n, 5): the probabilities of `vocabulary.STYLES`."""
    printed: NDArray[np.floating]
    """The probability of being type."""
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


_Part = tuple[Role, Direction, list[Indices]]


@dataclass(frozen=True)
class _Page:
    """Lengths are in units of the main text's size."""

    centres: Floats
    sides: Floats
    looks: Looks
    course: Course

    def frame(self, direction: Direction) -> Frame:
        return Frame.of(self.centres, self.sides, direction, self.course.tilt)


def analyse(marks: Marks, width: int, height: int) -> Analysis:
    """Lay out the marks of a picture of this size. Their order does not matter."""
    if not len(marks.boxes):
        return Analysis([], 0.0)
    order = np.lexsort(marks.boxes.T)
    boxes = marks.boxes[order].astype(float)
    sides = boxes[:, 2:].clip(1)
    centres = boxes[:, :2] + sides / 2
    unit = text_size(centres, sides.max(axis=1))
    centres, sides = centres / unit, sides / unit
    looks = Looks(*(x[order].astype(float) for x in (marks.styles, marks.printed, marks.weights)))

    full = np.flatnonzero(sides.max(axis=1) >= FULL_SIZE)
    course = find_course(centres[full], sides[full], looks.are_modern(full))
    page = _Page(centres, sides, looks, course)
    free = np.ones(len(boxes), bool)
    if course.direction == Direction.COLUMNS:
        free = ~cut_by_edge(centres, sides, width / unit, course.spacing)
    parts = _text(page, np.flatnonzero(free))
    text = [np.concatenate(lines) for role, _, lines in parts if role == Role.MAIN]
    for _, _, lines in parts:
        free[np.concatenate(lines)] = False
    parts += _additions(page, np.flatnonzero(free), text)

    ranks = (Role.MAIN, Role.NOTE, Role.COLOPHON, Role.CAPTION)
    blocks = [
        Block(role, direction, [order[line].tolist() for line in lines])
        for role, direction, lines in sorted(parts, key=lambda part: ranks.index(part[0]))
    ]
    skew = -math.degrees(course.tilt)
    return Analysis(blocks, skew if abs(skew) >= _LEAST_SKEW else 0.0)


def _text(page: _Page, members: Indices) -> list[_Part]:
    """The main text and its notes."""
    course, frame = page.course, page.frame(page.course.direction)
    in_columns = course.direction == Direction.COLUMNS
    is_full = frame.size[members] >= FULL_SIZE
    usual = members[frame.size[members] >= 0.9]
    paired = abreast(frame, members, median(frame.breadth[usual], 1.0))
    if (is_full & ~paired[members]).any():
        is_full &= ~paired[members]
    full, small = members[is_full], members[~is_full]
    if not len(full):
        return []
    full = full[~are_strays(page.centres[full], frame.size[full], course.pitch)]

    parts: list[_Part] = []
    found = panels(frame, full, course)
    for panel, near in zip(found, _shared_out(frame, found, small), strict=True):
        size = max(1.0, median(frame.size[panel]))
        lines = trace(frame, panel, size, size * course.spacing)
        filled = fill(frame, lines, near, paired, course.pitch, in_columns)
        main = are_main(frame, page.looks, [one.line for one in filled], in_columns)
        filled = [one for one, kept in zip(filled, main, strict=True) if kept]
        lines, direction = [one.line for one in filled], course.direction
        if in_columns and len(lines) > 1 and all(len(line) == 1 for line in lines):
            lines, direction = [np.concatenate(lines)], Direction.LEFTWARDS
        parts.append((Role.MAIN, direction, lines))
        parts += [(Role.NOTE, course.direction, note) for one in filled for note in one.notes]
    return parts


def _shared_out(frame: Frame, found: list[Indices], small: Indices) -> list[Indices]:
    """The small marks that are nearest to each panel."""
    if len(found) == 1:
        return [small]
    points, least, owner = frame.points(small), np.full(len(small), np.inf), np.zeros(len(small))
    for number, panel in enumerate(found):
        own = frame.points(panel)
        distance = np.abs(points - points.clip(own.min(axis=0), own.max(axis=0))).sum(axis=1)
        owner[distance < least] = number
        least = np.minimum(least, distance)
    return [small[owner == number] for number in range(len(found))]


def _additions(page: _Page, members: Indices, text: list[Indices]) -> list[_Part]:
    """Colophons and captions, each with a direction of its own."""
    if not len(members):
        return []
    frames = {way: page.frame(way) for way in (Direction.COLUMNS, Direction.ROWS)}
    frame = frames[Direction.ROWS if page.course.direction == Direction.ROWS else Direction.COLUMNS]
    groups = [
        members[one] for one in clusters(page.centres[members], frame.size[members], _TOGETHER)
    ]
    if sum(len(group) == 1 for group in groups) >= _MANY_GLOSSES:
        glosses = np.concatenate([group for group in groups if len(group) == 1])
        groups = [group for group in groups if len(group) > 1]
        lines = trace(frame, glosses, median(frame.size[glosses]))
        way = Direction.ROWS if frame is frames[Direction.ROWS] else Direction.COLUMNS
        last: list[_Part] = [(Role.CAPTION, way, lines)]
    else:
        last = []
    parts: list[_Part] = []
    extents = [(frame.points(one).min(axis=0), frame.points(one).max(axis=0)) for one in text]
    for group in sorted(groups, key=lambda group: frame.across[group].min()):
        size = median(frame.size[group])
        direction = _direction(page, group, size)
        lines = trace(frames[direction], group, size)
        along, across = frame.points(group).mean(axis=0)
        amid = any(low[1] < across < high[1] and along < high[0] - 0.5 for low, high in extents)
        like_text = frames[direction] is frame and not amid
        parts.append((added_role(page.looks, group, size, like_text), direction, lines))
    return parts + last


def _direction(page: _Page, group: Indices, size: float) -> Direction:
    centres = page.centres[group]
    wide, tall = centres.max(axis=0) - centres.min(axis=0)
    if min(wide, tall) < size or len(group) < 6:
        return Direction.ROWS if wide > tall else Direction.COLUMNS
    course = find_course(centres / size, page.sides[group] / size, page.looks.are_modern(group))
    return Direction.COLUMNS if course.direction == Direction.COLUMNS else Direction.ROWS
