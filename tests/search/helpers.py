from functools import cache

import cv2
import numpy as np


@cache
def scribble_points(count, seed=0):
    """Distinct SIFT descriptors of random strokes; hashes behave differently on Gaussian noise."""
    rng = np.random.default_rng(seed)
    found = np.empty((0, 128), np.uint8)
    while len(found) < count:
        page = np.zeros((256, 256), np.uint8)
        for start in rng.integers(0, 256, (150, 2)):
            end = start + rng.integers(-30, 30, 2)
            cv2.line(page, start.tolist(), end.tolist(), 255, 2, cv2.LINE_AA)
        _, points = cv2.SIFT.create().detectAndCompute(page, None)
        found = np.vstack([found, np.unique(points.astype(np.uint8), axis=0)])
    return rng.permutation(found)[:count]


def true_distances(points, queries):
    """All squared distances, (m, n), in integer arithmetic."""
    points, queries = points.astype(np.int64), queries.astype(np.int64)
    return (queries**2).sum(1)[:, None] - 2 * queries @ points.T + (points**2).sum(1)


def assert_same(one, other):
    np.testing.assert_array_equal(one.ids, other.ids)
    np.testing.assert_array_equal(one.distances, other.distances)
