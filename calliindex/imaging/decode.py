"""The one path from a file's bytes to upright pixels."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from calliindex.errors import BadInputError

Pixels = NDArray[np.uint8]
"""An upright picture: (height, width) grey or (height, width, 3) RGB."""


def decode(data: bytes) -> Pixels:
    """Decode an image file, or raise `BadInputError` with the cause."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except OSError as error:
        raise BadInputError(str(error)) from error
