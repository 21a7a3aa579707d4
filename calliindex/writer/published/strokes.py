"""Finding a character's strokes, and comparing samples whose stroke counts differ."""

import math
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.ink import Mask
from calliindex.writer.published.frame import FRAME, cropped, in_square
from calliindex.writer.published.skeleton import branches, thin

Strokes = NDArray[np.float32]
"""(strokes, 5): start x and y, end x and y, and the angle in radians, clockwise from east."""

MOST_STROKES = 48

# Lengths are pixels of the thinned picture, which the ink's box fills.
_SIDE = 64
_BEND = 3.5
_SHORTEST = 4.0
_WIDEST_GAP = 7.0
_STRAIGHT_ON = math.cos(math.radians(28))

_ANGLE_WEIGHT = 15.0
"""Turning a stroke by a right angle costs as much as moving one end twice this far."""


def find_strokes(mask: Mask) -> Strokes:
    """The straight strokes of 0/1 ink, longest first, in a 160 px square that its box fills.

    Centre lines are cut at junctions and bends, and pieces that run straight on are joined again,
    so 十 has two strokes and 口 four. A stroke starts at its left end if it is within 30° of level,
    and otherwise at its top. Ink without lines is one stroke of no length.
    """
    square = in_square(cropped(mask), _SIDE)
    lines = thin(square)
    radius = float(square.sum()) / max(1, 2 * int(lines.sum()))
    pieces = [
        (complex(*start), complex(*end))
        for points, free_ends in branches(lines)
        if free_ends != 1 or len(points) > max(_SHORTEST, 1.5 * radius)  # Thinning grows spurs.
        for start, end in pairwise(_corners(points))
        if start != end
    ]
    pieces = _joined(_longest(pieces, 4 * MOST_STROKES))
    pieces = [piece for piece in pieces if abs(piece[1] - piece[0]) >= _SHORTEST]
    middle = complex(_SIDE - 1, _SIDE - 1) / 2
    rows = [_row(*piece) for piece in _longest(pieces, MOST_STROKES) or [(middle, middle)]]
    return np.array(rows, np.float32)


Piece = tuple[complex, complex]
"""The two ends, as x + iy."""


def _corners(points: NDArray[np.int32]) -> list[list[int]]:
    is_ring = bool((points[0] == points[-1]).all())
    corners: list[list[int]] = cv2.approxPolyDP(points, _BEND, is_ring)[:, 0].tolist()
    return [*corners, corners[0]] if is_ring else corners


def _longest(pieces: list[Piece], count: int) -> list[Piece]:
    return sorted(pieces, key=lambda piece: -abs(piece[1] - piece[0]))[:count]


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Let each piece, longest first, grow over the shorter ones that continue it."""
    joined = []
    while pieces:
        (tail, head), *pieces = pieces
        for _ in range(2):
            while found := _continuation(tail, head, pieces):
                place, head = found
                del pieces[place]
            tail, head = head, tail
        joined.append((tail, head))
    return joined


def _continuation(tail: complex, head: complex, pieces: list[Piece]) -> tuple[int, complex] | None:
    """The place and far end of the first piece that runs straight on from `head`."""
    heading = (head - tail) / abs(head - tail)
    for place, piece in enumerate(pieces):
        for near, far in (piece, piece[::-1]):
            if abs(near - head) <= _WIDEST_GAP:
                own, reach = (far - near) / heading, (far - head) / heading
                if own.real > _STRAIGHT_ON * abs(own) and reach.real > _STRAIGHT_ON * abs(reach):
                    return place, far
    return None


def _row(start: complex, end: complex) -> list[float]:
    run = end - start
    is_level = abs(run.imag) <= abs(run) / 2
    if (run.real if is_level else run.imag) < 0:
        start, end = end, start
    ends = [(at + 0.5) * FRAME / _SIDE for at in (start.real, start.imag, end.real, end.imag)]
    return [*ends, math.atan2(end.imag - start.imag, end.real - start.real)]


def stroke_distances(
    asked: Strokes, known: Strokes, starts: NDArray[np.integer]
) -> NDArray[np.float32]:
    """The distance from one sample to each of many, whose strokes begin at the rows `starts`.

    Every stroke of either sample is paired with the nearest stroke of the other, read in either
    direction. The result is the mean of the pairs' distances, weighted by length and averaged over
    both sides, so a missing or extra stroke costs in proportion to its length.
    """
    ours, theirs = _points(asked), _points(known)
    both_ways = np.concatenate([ours, ours[[2, 3, 0, 1, 4, 5]]], axis=1).T
    squared = (-2 * both_ways) @ theirs
    squared = np.minimum(squared[: len(asked)], squared[len(asked) :])
    squared += (ours**2).sum(axis=0)[:, None]
    squared += (theirs**2).sum(axis=0)
    np.maximum(squared, 0, out=squared)
    our_weights, their_weights = _weights(ours), _weights(theirs)
    forward = our_weights @ np.sqrt(np.minimum.reduceat(squared, starts, axis=1))
    backward = np.add.reduceat(their_weights * np.sqrt(squared.min(axis=0)), starts)
    mean = forward / our_weights.sum() + backward / np.add.reduceat(their_weights, starts)
    return np.asarray(mean / 2, np.float32)


def _points(strokes: Strokes) -> NDArray[np.float32]:
    """(6, strokes). Doubling the angle makes a stroke equal to its reverse."""
    doubled = 2 * strokes[:, 4]
    turn = _ANGLE_WEIGHT * np.stack([np.cos(doubled), np.sin(doubled)])
    return np.concatenate([np.ascontiguousarray(strokes.T[:4]) - FRAME / 2, turn])


def _weights(points: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(1 + np.sqrt((points[2] - points[0]) ** 2 + (points[3] - points[1]) ** 2))
