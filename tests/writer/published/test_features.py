import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.errors import BadInputError
from calliindex.writer.published.features import PublishedFeatures, describe
from calliindex.writer.published.skeleton import thin
from calliindex.writer.published.strokes import MOST_STROKES, find_strokes, stroke_distances
from calliindex.writer.published.vectors import geometry, spectrum, wdih
from tests.writer.published.drawing import GLYPHS, draw


def block(left, top, width, height, shape=(160, 160)):
    mask = np.zeros(shape, np.uint8)
    mask[top : top + height, left : left + width] = 1
    return mask


def direction_shares(mask):
    totals = wdih(mask).reshape(4, 100).sum(axis=1)
    return totals / totals.sum()


@pytest.mark.parametrize(
    ("line", "shares"),
    [
        ((20, 80, 140, 80), [1, 0, 0, 0]),
        ((20, 140, 140, 20), [0, 1, 0, 0]),
        ((80, 20, 80, 140), [0, 0, 1, 0]),
        ((20, 20, 140, 140), [0, 0, 0, 1]),
        ((20, 110, 140, 50), [0.5, 0.5, 0, 0]),
        ((50, 20, 110, 140), [0, 0, 0.5, 0.5]),
    ],
)
def test_wdih_puts_a_line_in_its_direction_or_halves_it_between_two(line, shares):
    assert direction_shares(draw([line], pen=1)) == pytest.approx(shares, abs=0.01)


def test_wdih_counts_the_sides_of_a_rectangle():
    level, upright, corners = 2 * 88, 2 * 28, 2
    expected = np.array([level, corners, upright, corners]) / (level + upright + 2 * corners)
    assert direction_shares(block(35, 65, 90, 30)) == pytest.approx(expected, abs=0.002)


def test_wdih_peaks_where_the_ink_is():
    planes = wdih(block(114, 40, 12, 1)).reshape(4, 10, 10)
    assert np.unravel_index(planes.argmax(), planes.shape) == (0, 2, 7)


def test_geometry_of_two_blocks():
    mask = block(20, 40, 60, 10) | block(20, 60, 20, 10)
    assert geometry(mask) == pytest.approx([20, 40, 80, 70, 45, 50, 180, 2, 60 / 160, 30 / 160])


def test_geometry_of_a_large_oblong_frame():
    mask = block(80, 40, 160, 80, shape=(320, 640))
    assert geometry(mask) == pytest.approx([20, 10, 60, 30, 40, 20, 120, 2, 0.25, 0.25])


def test_spectrum_of_stripes_has_their_frequency_alone():
    stripes = np.tile(np.arange(160) % 40 < 20, (160, 1)).astype(np.uint8)
    expected = np.zeros((16, 16))
    expected[0, [0, 4, 12]] = 128, 64 * math.sqrt(2), 64 * math.sqrt(2)
    assert spectrum(stripes) == pytest.approx(expected.ravel(), abs=1e-3)


def test_spectrum_of_half_a_cell_is_flat_wherever_it_lies():
    assert spectrum(block(30, 110, 5, 10)) == pytest.approx(np.full(256, 0.5), abs=1e-5)


@pytest.mark.parametrize("side", [48, 160, 1500])
@pytest.mark.parametrize("character", ["十", "口", "三", "工", "乂"])
def test_strokes_are_the_drawn_lines_at_any_size(character, side):
    found = find_strokes(draw(GLYPHS[character], side))
    assert len(found) == len(GLYPHS[character])
    for line in GLYPHS[character]:
        ends = (np.array(line) - 80) * 160 / 128 + 80  # The ink's box of 128 px fills the square.
        nearest = found[np.abs(found[:, :4] - ends).sum(axis=1).argmin()]
        assert nearest[:4] == pytest.approx(ends, abs=9)
        assert nearest[4] == pytest.approx(
            math.atan2(line[3] - line[1], line[2] - line[0]), abs=0.08
        )


def test_hairlines_of_a_large_scan_survive():
    assert len(describe(draw(GLYPHS["十"], 3000, pen=0.05)).strokes) == 2


def test_a_dot_is_one_stroke_without_length():
    (stroke,) = find_strokes(block(50, 50, 9, 9))
    assert stroke == pytest.approx([80, 80, 80, 80, 0])


def level(y, left=30, right=129):
    return [left, y, right, y, 0]


def test_strokes_match_across_counts_orders_and_directions():
    asked = np.float32([level(40), level(120)])
    samples = [
        [level(120), level(40)],
        [[129, 40, 30, 40, math.pi], level(120)],
        [level(43), level(123)],
        [level(40)],
        [level(40), level(120), level(130)],
    ]
    starts = np.cumsum([0, *map(len, samples)])[:-1]
    found = stroke_distances(asked, np.concatenate(samples, dtype=np.float32), starts)
    # Both ends move; a stroke without a partner is one of two or three, on one side of two.
    assert found == pytest.approx(math.sqrt(2) * np.array([0, 0, 3, 80 / 4, 10 / 6]), abs=0.05)


@st.composite
def masks(draw):
    shape = draw(st.tuples(st.integers(1, 200), st.integers(1, 200)))
    noise = np.random.default_rng(draw(st.integers(0, 99))).random(shape)
    noise = cv2.blur(noise, (draw(st.integers(1, 12)),) * 2)
    return (noise >= np.quantile(noise, draw(st.floats(0, 1)))).astype(np.uint8)


@settings(max_examples=60)
@given(masks())
def test_any_ink_gives_finite_features_that_survive_storage(mask):
    features = describe(mask)
    assert [len(v) for v in (features.wdih, features.geometry, features.spectrum)] == [400, 10, 256]
    assert 1 <= len(features.strokes) <= MOST_STROKES
    for name, restored in vars(PublishedFeatures.from_bytes(features.to_bytes())).items():
        assert np.isfinite(restored).all()
        assert np.array_equal(restored, getattr(features, name))


@settings(max_examples=40)
@given(masks())
def test_thinning_stays_inside_the_ink_and_keeps_its_pieces(mask):
    lines = thin(mask)
    assert (lines <= mask).all()
    assert cv2.connectedComponents(lines)[0] == cv2.connectedComponents(mask)[0]


def test_blank_ink_is_refused():
    with pytest.raises(BadInputError, match="no writing"):
        describe(np.zeros((20, 20), np.uint8))
