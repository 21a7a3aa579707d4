"""What the methods take, checked and put in the services' terms."""

import os
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from calliindex.errors import BadInputError, UsageError
from calliindex.imaging.decode import decode
from calliindex.imaging.encode import encode_array, encode_image
from calliindex.services.exports.cutouts import Crop
from calliindex.settings import Settings
from calliindex.sources.folder import read_file

Name = str | os.PathLike[str]
Input = Name | bytes | NDArray[Any] | Image | Crop
"""A path, the bytes of an image file, or a picture in memory."""
Choice = TypeVar("Choice", bound=StrEnum)


def is_name(given: object) -> TypeGuard[Name]:
    return isinstance(given, str | os.PathLike)


def as_path(name: Name) -> Path:
    return Path(name).expanduser()


def file_bytes(image: Input, settings: Settings) -> bytes:
    if is_name(image):
        return read_file(as_path(image), settings)
    if isinstance(image, bytes):
        return image
    if isinstance(image, Crop):
        image = image.pixels
    if isinstance(image, np.ndarray):
        return encode_array(image, settings.max_megapixels)
    if isinstance(image, Image):
        encoded = encode_image(image, settings.max_megapixels)
        return _own_file(image, encoded, settings) or encoded
    kind = type(image).__name__
    raise UsageError(f"An image is a path, bytes, a NumPy array or a PIL image, and not {kind}.")


def _own_file(image: Image, encoded: bytes, settings: Settings) -> bytes | None:
    """The file that it was opened from, if it is unchanged: the library knows it by that hash."""
    if (name := getattr(image, "filename", None)) and getattr(image, "n_frames", 1) == 1:
        with suppress(BadInputError):
            data, limit = read_file(Path(os.fsdecode(name)), settings), settings.max_megapixels
            if np.array_equal(decode(data, limit), decode(encoded, limit)):
                return data
    return None


def choice(kind: type[Choice], value: str) -> Choice:
    try:
        return kind(value)
    except ValueError:
        raise UsageError(f'"{value}" is not one of {", ".join(kind)}.') from None


def count(top: int) -> int:
    if not 1 <= top <= 1000:
        raise UsageError("`top` runs from 1 to 1000.")
    return top
