"""Arrays and PIL images, as the files that stand for them."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
from calliindex.imaging.encode import encode_array, encode_image

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


@settings(max_examples=25)
@given(arrays(np.uint8, st.sampled_from([(1, 1), (5, 3), (3, 4, 3)])))
def test_every_depth_of_an_array_gives_the_same_pixels(pixels):
    pixels.flat[0] = 255
    wide = pixels.astype(np.uint16) * 257
    for samples in (pixels, pixels.astype(int), pixels / 255, pixels.astype(np.float32), wide):
        assert np.array_equal(decode(encode_array(samples, 1)), pixels)


def test_masks_views_and_transparent_arrays():
    for mask in (RAMP > 99, (RAMP > 99).astype(np.uint8)):
        assert np.array_equal(decode(encode_array(mask, 1)), (RAMP > 99) * 255)
    assert np.array_equal(decode(encode_array(RAMP.T[::-1, :, None], 1)), RAMP.T[::-1])
    ink = np.dstack([np.zeros_like(RAMP), RAMP])
    assert np.array_equal(decode(encode_array(ink, 1)), 255 - RAMP)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(9), "height, width"),
        (np.zeros((0, 9)), "height, width"),
        (np.zeros((3, 64, 64)), "height, width"),
        (np.full((2, 2), "a"), "real numbers"),
        (np.full((2, 2), -0.5), "from -0.5"),
        (np.full((2, 2), np.nan), "from nan"),
        (np.broadcast_to(0, (10**5, 10**5)), "megapixels"),
    ],
)
def test_an_array_that_is_no_picture_is_refused(samples, cause):
    with pytest.raises(BadInputError, match=cause):
        encode_array(samples, 1)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK", "HSV", "I", "I;16", "F"])
def test_every_mode_gives_the_same_picture(mode):
    pixels = decode(encode_image(Image.fromarray(RAMP).convert(mode), 1))
    assert (np.atleast_3d(pixels) == RAMP[..., None]).all()


def test_an_image_is_turned_as_its_file_would_be_and_a_broken_one_is_refused():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(RAMP).save(file, "PNG", exif=exif)
    assert np.array_equal(decode(encode_image(Image.open(file), 1)), np.rot90(RAMP, -1))
    closed = Image.open(io.BytesIO(file.getvalue()))
    closed.close()
    for broken in (closed, Image.open(io.BytesIO(file.getvalue()[:-30]))):
        with pytest.raises(BadInputError, match="cannot be read"):
            encode_image(broken, 1)
