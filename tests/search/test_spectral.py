import numpy as np
import pytest

from calliindex.search.factory import build_index
from calliindex.search.spectral import SpectralHash, SpectralIndex
from calliindex.vocabulary import Search
from tests.search.helpers import assert_same, scribble_points

POINTS = scribble_points(2000)


def test_bits_are_the_signs_of_the_published_eigenfunctions():
    model = SpectralHash.fit(POINTS)
    along = POINTS.astype(float) @ model.axes - model.lows
    waves = np.sin(np.pi / 2 + model.modes * np.pi / model.spans.astype(float) * along)
    clear = np.abs(waves) > 1e-3
    bits = np.unpackbits(model.encode(POINTS), axis=1)
    np.testing.assert_array_equal(bits[clear], waves[clear] > 0)


def test_an_axis_three_times_as_long_gets_three_times_the_bits():
    points = np.zeros((241, 81, 128), np.uint8)
    points[..., 5], points[..., 9] = np.indices((241, 81))
    model = SpectralHash.fit(points.reshape(-1, 128))
    dimension = np.abs(model.axes).argmax(axis=0)
    assert model.modes[dimension == 5].tolist() == list(range(1, 193))
    assert model.modes[dimension == 9].tolist() == list(range(1, 65))


def test_the_stored_model_and_codes_give_the_same_index():
    model = SpectralHash.from_bytes(SpectralHash.fit(POINTS).to_bytes())
    codes = np.vstack([model.encode(character) for character in np.array_split(POINTS, 57)])
    np.testing.assert_array_equal(codes, SpectralHash.fit(POINTS).encode(POINTS))
    queries = scribble_points(20, seed=1)
    assert_same(
        SpectralIndex(POINTS, model, codes).search(queries, 5),
        build_index(Search.SPECTRAL, POINTS).search(queries, 5),
    )


def test_codes_must_match_the_points():
    model = SpectralHash.fit(POINTS)
    with pytest.raises(ValueError, match="2000 points"):
        SpectralIndex(POINTS, model, model.encode(POINTS[1:]))
