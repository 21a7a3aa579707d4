"""From a picture in memory to the bytes of a file, without loss."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.formats.limits import Limits
from calliindex.imaging.formats.picture import Picture, Pixels, render

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def to_png(pixels: Pixels) -> bytes:
    return _saved(Image.fromarray(pixels), "PNG")


@within_memory()
def encode_array(samples: NDArray[Any], max_megapixels: int) -> bytes:
    """Grey or RGB, with any alpha last. White is found as it is for a deep TIFF file."""
    if samples.ndim not in (2, 3) or not samples.size or np.atleast_3d(samples).shape[2] > 4:
        raise BadInputError(
            f"an array must be (height, width) or (height, width, channels), not {samples.shape}"
        )
    if samples.dtype.kind not in "buif":
        raise BadInputError(f"an array must hold real numbers, not {samples.dtype}")
    Limits(max_megapixels, pages=1).check_size(samples.shape[1], samples.shape[0])
    darkest, brightest = samples.min(), samples.max()
    if not 0 <= darkest <= brightest < 2**16:
        raise BadInputError(
            f"an array must run from 0 to 1, 255 or 65535, not from {darkest} to {brightest}"
        )
    bits = 1 if brightest <= 1 else 8 if brightest <= 255 else 16
    return to_png(render(Picture.of_samples(np.atleast_3d(samples), bits)))


def encode_image(image: Image.Image, max_megapixels: int) -> bytes:
    """Its current frame, turned as its EXIF says."""
    Limits(max_megapixels, pages=1).check_size(*image.size)
    try:
        with within_memory():
            image = ImageOps.exif_transpose(image)
            if image.mode[0] in "IF":
                return encode_array(np.asarray(image), max_megapixels)
            if image.mode in ("CMYK", "LAB"):
                return _saved(image, "TIFF")
            if image.mode not in _PNG_MODES:
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            return _saved(image, "PNG")
    # Pillow loads late, and only asserts that the image's file is still open.
    except (AssertionError, OSError, SyntaxError, ValueError) as error:
        raise BadInputError(f"the image cannot be read ({str(error) or 'it is closed'})") from error


def _saved(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()
