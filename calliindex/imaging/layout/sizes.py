"""Which of the sizes of writing on a page is that of its main text."""

import numpy as np

from calliindex.imaging.layout.neighbours import Floats, Indices, median, nearest

FULL_SIZE = 0.6
"""Of the text's size. Anything smaller is main text only by its place in a line."""
LARGER = 1.45
"""Times the text's size. Few characters of one text exceed it, and they stand apart."""

_SHORT_TITLE = 8  # Characters. So few are a title, however much of a full page they cover.
_LONG_TITLE = 16  # The head of a stele.
_FULL_PAGE = 40
_MORE_PRINTED = 0.2
_LONG_TEXT = 200  # More than is ever added to a plaque or a single large word.


def text_size(centres: Floats, sizes: Floats, printed: Floats) -> float:
    """The size that covers most of the page, but not a title's, nor that of a work's colophons."""
    size = median_by_area(sizes)
    small = sizes < FULL_SIZE * size
    is_titled = (~small).sum() <= _SHORT_TITLE and small.sum() >= _FULL_PAGE
    # A copybook's few large models are no title to the print that explains them.
    if is_titled and printed[small].mean() - printed[~small].mean() < _MORE_PRINTED:
        share = (sizes[small] ** 2).sum() / (sizes**2).sum()
        if share > 1 / 3 or (share > 1 / 5 and small.sum() >= _LONG_TEXT):
            centres, sizes = centres[small], sizes[small]
            size = median_by_area(sizes)
    while _is_a_work(centres, sizes, size):
        size = median(sizes[sizes > LARGER * size])
    return median(sizes[(sizes >= size / LARGER) & (sizes <= size * LARGER)])


def unevenness(sizes: Floats, lines: list[Indices]) -> float:
    """The usual change of size between neighbours: under 0.1 in a grid, 0.3 in wild cursive."""
    return median(np.abs(np.diff(np.log(sizes[np.concatenate(lines)]))))


def median_by_area(sizes: Floats) -> float:
    """Small print counts for little in it."""
    ordered = np.sort(sizes)
    covered = np.cumsum(ordered**2)
    return float(ordered[np.searchsorted(covered, covered[-1] / 2)])


def _is_a_work(centres: Floats, sizes: Floats, size: float) -> bool:
    """Whether the larger characters form lines of their own, unlike the flourishes of cursive."""
    large = sizes > LARGER * size
    if large.sum() <= _LONG_TITLE:
        return False
    own = median(sizes[large])
    slight = (sizes[large] ** 2).sum() < 0.1 * (sizes**2).sum() and large.sum() < _FULL_PAGE
    if slight or np.linalg.eigvalsh(np.cov(centres[large].T))[0] < (0.3 * own) ** 2:
        return False  # Headings, or a title in one line.
    to_next = nearest(centres[large])[1][:, 1]
    return bool((np.hypot(*to_next.T) < 1.6 * own).mean() > 0.75)
