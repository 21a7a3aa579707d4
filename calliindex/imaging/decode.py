"""The one path from a file's bytes to upright pixels."""

import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from calliindex.errors import BadInputError

Pixels = NDArray[np.uint8]
"""An upright picture: (height, width) grey or (height, width, 3) RGB."""

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "JPEG2000")
Image.MAX_IMAGE_PIXELS = None  # The limit is ours to set, and scans exceed Pillow's.


def decode(data: bytes, max_megapixels: int = 400) -> Pixels:
    """The first page of a file."""
    return next(decode_pages(data, max_megapixels))


def decode_pages(data: bytes, max_megapixels: int) -> Iterator[Pixels]:
    """Each page of a file, or `BadInputError` with the cause."""
    if not data:
        raise BadInputError("the file is empty")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > max_megapixels * 10**6:
                raise BadInputError(
                    f"the image is larger than {max_megapixels} megapixels; "
                    "raise CALLIINDEX_MAX_MEGAPIXELS to accept it"
                )
            pixels = _flatten(ImageOps.exif_transpose(image))
    except UnidentifiedImageError as error:
        raise BadInputError("not an image in a format that calliindex reads") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BadInputError(f"the image is corrupt or truncated ({error})") from error
    yield pixels


def _flatten(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image, np.float32)
        return (deep * (255 / max(float(deep.max()), 1))).round().astype(np.uint8)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
        # The sheet behind must contrast with the ink, which may be white.
        is_light = alpha.any() and np.average(np.asarray(image.convert("L")), weights=alpha) > 127
        sheet = Image.new(
            "RGBA", image.size, "black" if is_light and alpha.mean() < 128 else "white"
        )
        image = Image.alpha_composite(sheet, image)
    return np.asarray(image.convert("RGB"))
