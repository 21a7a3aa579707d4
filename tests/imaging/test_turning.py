import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calliindex.imaging.turning import turned


def test_quarter_turns_are_exact_and_anticlockwise():
    pixels = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    assert turned(pixels, 0).tolist() == pixels.tolist()
    assert turned(pixels, 90).tolist() == turned(pixels, -270).tolist() == [[3, 6], [2, 5], [1, 4]]
    assert turned(pixels, 180).tolist() == [[6, 5, 4], [3, 2, 1]]


@given(st.floats(-360, 360), st.sampled_from([(200,), (200, 180, 150)]))
def test_a_mark_in_a_corner_goes_round_the_centre_and_stays_whole(degrees, paper):
    pixels = np.full((41, 61, len(paper)), paper, np.uint8).squeeze()
    pixels[1:8, 53:60] = 0  # 26 to the right of the centre, and 16 above.
    after = np.atleast_3d(turned(pixels, degrees))
    ink = 1 - after[..., 0] / 200
    rows, columns = np.indices(ink.shape) - (np.array(ink.shape)[:, None, None] - 1) / 2
    place = ((columns - 1j * rows) * ink).sum() / ink.sum()
    assert abs(place - (26 + 16j) * np.exp(1j * np.radians(degrees))) < 0.3
    assert abs(ink.sum() - 49) < 2
    assert tuple(np.median(after, axis=(0, 1))) == paper
