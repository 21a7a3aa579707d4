"""Thinning ink to its centre lines, and following them."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.ink import Mask

# Bit 0 is the neighbour to the north, and the rest follow clockwise.
_NEIGHBOUR_BITS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)


def _survivors(second_pass: bool) -> NDArray[np.uint8]:
    """(256,): whether a pixel with each neighbourhood outlives a pass."""
    n, ne, e, se, s, sw, w, nw = ((np.arange(256) >> bit) & 1 for bit in range(8))
    pieces = (~n & (ne | e)) + (~e & (se | s)) + (~s & (sw | w)) + (~w & (nw | n))
    occupied = np.minimum(
        (nw | n) + (ne | e) + (se | s) + (sw | w), (n | ne) + (e | se) + (s | sw) + (w | nw)
    )
    sheltered = (n | ne | ~se) & e if second_pass else (s | sw | ~nw) & w
    removed = (pieces == 1) & (occupied >= 2) & (occupied <= 3) & (sheltered == 0)
    return np.asarray(~removed, np.uint8)


_PASSES = (_survivors(second_pass=False), _survivors(second_pass=True))


def thin(mask: Mask) -> Mask:
    """Centre lines one pixel wide, by Guo and Hall's two-pass thinning (1989)."""
    lines = mask.copy()
    before = -1
    while before != (before := cv2.countNonZero(lines)):
        for survivors in _PASSES:
            neighbourhood = cv2.filter2D(lines, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT)
            lines &= np.asarray(cv2.LUT(neighbourhood, survivors), np.uint8)
    return lines


def branches(lines: Mask) -> Iterator[tuple[NDArray[np.int32], int]]:
    """Each run of centre line between ends and junctions: its (n, 2) x and y, and its free ends.

    A ring without junctions starts and ends at its topmost pixel.
    """
    width = lines.shape[1] + 1  # The spare column keeps rows from wrapping into each other.
    rows, columns = np.nonzero(lines)
    links = _links((rows * width + columns).tolist(), width)
    degree = {pixel: len(others) for pixel, others in links.items()}
    for start in sorted(links, key=lambda pixel: degree[pixel] == 2):
        while links[start]:
            path = [start]
            while len(path) == 1 or (degree[path[-1]] == 2 and path[-1] != start):
                step = links[path[-1]].pop()
                links[step].remove(path[-1])
                path.append(step)
            points = np.array([(pixel % width, pixel // width) for pixel in path], np.int32)
            yield points, (degree[start] == 1) + (degree[path[-1]] == 1)


def _links(pixels: list[int], width: int) -> dict[int, list[int]]:
    """Each pixel's neighbours, without the diagonals that two straight steps already cover."""
    links: dict[int, list[int]] = {pixel: [] for pixel in pixels}
    for pixel in pixels:
        below = pixel + width
        onward = [pixel + 1, below]
        if below not in links:
            onward += [below + side for side in (-1, 1) if pixel + side not in links]
        for other in onward:
            if other in links:
                links[pixel].append(other)
                links[other].append(pixel)
    return links
