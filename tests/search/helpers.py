import numpy as np


def sift_like(count, seed=0):
    """Points whose spread falls off from axis to axis, much as SIFT's does."""
    basis = np.random.default_rng(99).normal(size=(128, 128)) * (50 / np.arange(4, 132))[:, None]
    rng = np.random.default_rng(seed)
    values = 110 + rng.normal(size=(count, 128)) @ basis
    return values.clip(0, 255).astype(np.uint8)


def true_distances(points, queries):
    """All squared distances, (m, n), in integer arithmetic."""
    points, queries = points.astype(np.int64), queries.astype(np.int64)
    return (queries**2).sum(1)[:, None] - 2 * queries @ points.T + (points**2).sum(1)


def assert_same(one, other):
    np.testing.assert_array_equal(one.ids, other.ids)
    np.testing.assert_array_equal(one.distances, other.distances)
