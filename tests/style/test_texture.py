import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calliindex.imaging.ink import Glyph
from calliindex.style.texture import GRID, ORIENTATIONS, WAVELENGTHS, TextureLibrary, gabor, gist

STEPS = {"level": (1, 0), "upright": (0, 1), "rising": (1, -1), "falling": (1, 1)}
descriptors = pytest.mark.parametrize("describe", [gabor, gist])


def glyph(ink):
    return Glyph((0, 0, 128, 128), np.ascontiguousarray(ink, np.uint8))


def strokes(direction, rng):
    ink = np.zeros((128, 128), np.uint8)
    reach = 25 * np.array(STEPS[direction])
    for centre in rng.integers(30, 98, (4, 2)):
        cv2.line(ink, centre - reach, centre + reach, 255, int(rng.integers(3, 8)))
    return glyph(ink)


@descriptors
def test_stroke_direction_is_told_apart(describe):
    rng = np.random.default_rng(0)
    styles = list(STEPS) * 12
    library = TextureLibrary([describe(strokes(style, rng)) for style in styles], styles)
    verdicts = library.classify([describe(strokes(style, rng)) for style in styles])
    assert [verdict.style for verdict in verdicts] == styles


@pytest.mark.parametrize(("describe", "size"), [(gabor, 64), (gist, 512)])
def test_vectors_have_unit_length(describe, size):
    vector = describe(strokes("level", np.random.default_rng(0)))
    assert (vector.shape, vector.dtype) == ((size,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


@descriptors
@pytest.mark.parametrize("level", [0, 255])
def test_a_glyph_without_edges_has_no_texture(describe, level):
    assert not describe(glyph(np.full((128, 128), level))).any()


@pytest.mark.parametrize("scale", range(len(WAVELENGTHS)))
@pytest.mark.parametrize("orientation", range(ORIENTATIONS))
def test_a_grating_excites_its_own_filter(scale, orientation):
    y, x = np.mgrid[:128, :128] / 2
    angle = np.pi * orientation / ORIENTATIONS
    wave = np.cos(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / WAVELENGTHS[scale])
    means = gabor(glyph(127 + 127 * wave))[:32]
    assert divmod(means.argmax(), ORIENTATIONS) == (scale, orientation)


def test_only_gist_sees_where_the_ink_is():
    ink = np.zeros((128, 128), np.uint8)
    ink[10:22, 42:54] = 255
    moved = np.roll(ink, 64, axis=0)
    np.testing.assert_allclose(gabor(glyph(ink)), gabor(glyph(moved)), atol=1e-4)
    cells = [gist(glyph(i)).reshape(-1, GRID * GRID).sum(0).argmax() for i in (ink, moved)]
    assert [divmod(cell, GRID) for cell in cells] == [(0, 1), (2, 1)]


def test_a_tie_goes_to_the_nearer_neighbour():
    library = TextureLibrary([[0], [-9], [3], [12]], ["seal", "seal", "cursive", "cursive"], k=2)
    verdicts = library.classify([[1], [2]])
    assert [(v.style, v.confidence) for v in verdicts] == [("seal", 0.5), ("cursive", 0.5)]


def test_a_style_with_one_example_can_still_win():
    library = TextureLibrary([[0], [5], [6], [7]], ["seal", "cursive", "cursive", "cursive"])
    assert library.classify([[0]])[0].style == "seal"


@given(seed=st.integers(0, 999), k=st.integers(1, 8), count=st.sampled_from([0, 1, 260]))
def test_scores_are_the_shares_of_the_nearest(seed, k, count):
    rng = np.random.default_rng(seed)
    # Whole numbers keep the arithmetic exact, and odd against even rules out ties.
    vectors = 4 * rng.permutation(100)[:24, None]
    queries = 2 * rng.integers(0, 200, (count, 1)) + 1
    styles = ["seal", "clerical", "cursive"] * 8
    verdicts = TextureLibrary(vectors, styles, k).classify(queries)
    for query, verdict in zip(queries, verdicts, strict=True):
        near = [styles[i] for i in abs(vectors - query).ravel().argsort()[:k]]
        assert verdict.scores == {style: near.count(style) / k for style in styles[:3]}
        assert verdict.confidence == verdict.scores[verdict.style] == max(verdict.scores.values())


@pytest.mark.parametrize(("vectors", "styles"), [([], []), ([[1], [2]], ["seal"])])
def test_an_empty_or_mislabelled_library_is_refused(vectors, styles):
    with pytest.raises(ValueError, match="a style for each"):
        TextureLibrary(vectors, styles)
