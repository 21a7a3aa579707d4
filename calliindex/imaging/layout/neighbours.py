"""Who is next to whom, among many points."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_AROUND = 8  # As many as surround a cell of a grid.
_WORTH_A_TREE = 500  # Points. For fewer, trying every pair costs far less than importing SciPy.


def median(values: Floats, otherwise: float = 0.0) -> float:
    """A tenth of the cost of NumPy's on the short arrays of a page."""
    count = len(values)
    if not count:
        return otherwise
    ordered = np.sort(values)
    return float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2


def nearest(points: Floats) -> tuple[Indices, Floats]:
    """Each point's neighbours, nearest first, and the steps to them. One may be itself."""
    count = min(_AROUND + 1, len(points))
    if len(points) < _WORTH_A_TREE:
        distances = np.add.reduce([(axis - axis[:, None]) ** 2 for axis in points.T])
        found = np.argsort(distances, axis=1, kind="stable")[:, :count]
    else:
        from scipy.spatial import KDTree

        found = KDTree(points).query(points, count)[1]
    return found, points[found] - points[:, None]


def clusters(points: Floats, sizes: Floats, reach: float) -> list[Indices]:
    """Group points of like size that are within `reach` times their size of each other."""
    if not len(points):
        return []
    found, steps = nearest(points)
    larger = np.maximum(sizes[found], sizes[:, None])
    smaller = np.minimum(sizes[found], sizes[:, None])
    close = np.hypot(steps[..., 0], steps[..., 1]) < reach * (larger + smaller) / 2
    one, rank = np.nonzero(close & (larger < 2 * smaller))
    other, labels = found[one, rank], np.arange(len(points))
    while (labels[one] != labels[other]).any():
        ends = labels[one], labels[other]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return grouped(np.arange(len(points)), labels)


def grouped(members: Indices, labels: Indices) -> list[Indices]:
    """The members that share each label, in the order of the labels."""
    if not len(members):
        return []
    order = np.argsort(labels, kind="stable")
    return split(members[order], np.diff(labels[order]) > 0)


def split(members: Indices, after: Flags) -> list[Indices]:
    cuts = [0, *(np.flatnonzero(after) + 1).tolist(), len(members)]
    return [members[cuts[i] : cuts[i + 1]] for i in range(len(cuts) - 1)]
