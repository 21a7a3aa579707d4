import numpy as np
import pytest

from calliindex.imaging.ink import Glyph, find_ink
from calliindex.style.published.sift import DEFAULT, LITERAL, describe, locate
from tests.imaging.test_ink import written


def typical_distance(first, second):
    differences = first[:, None].astype(float) - second
    return np.median(np.linalg.norm(differences, axis=2).min(axis=1))


def test_only_the_literal_recipe_is_blind_to_stroke_direction():
    glyph = find_ink(written())
    turned = Glyph(glyph.box, np.ascontiguousarray(np.rot90(glyph.ink)))
    assert typical_distance(describe(glyph, LITERAL), describe(turned, LITERAL)) < 80
    assert typical_distance(describe(glyph), describe(turned)) > 160


def test_root_descriptors_are_distinct_and_of_one_length():
    points = describe(find_ink(written()))
    assert len(np.unique(points, axis=0)) == len(points) > 5
    assert np.linalg.norm(points, axis=1) == pytest.approx(512, rel=0.02)


def test_positions_follow_the_ink():
    ink = np.zeros((128, 128), np.uint8)
    ink[20:32, 90:102] = 255
    found = locate(Glyph((0, 0, 12, 12), ink))
    assert len(found.positions) == len(found.points)
    assert found.positions.mean(axis=0) == pytest.approx((96, 26), abs=3)


@pytest.mark.parametrize("recipe", [DEFAULT, LITERAL])
def test_a_glyph_without_blobs_still_has_a_point(recipe):
    ink = np.zeros((128, 128), np.uint8)
    ink[60:68] = 255
    points = describe(Glyph((0, 0, 128, 8), ink), recipe)
    assert points.shape == (1, 128)
    assert points.dtype == np.uint8
    assert points.any()
