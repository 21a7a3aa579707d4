"""Formats that hold one page: JPEG, PNG, GIF, BMP, WebP and JPEG 2000."""

import io
import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from PIL import ExifTags, Image

from calliindex.imaging.formats.limits import Limits
from calliindex.imaging.formats.picture import Picture, Pixels, render, scaled_rows
from calliindex.imaging.formats.signatures import identify

logging.getLogger("imagecodecs").setLevel(logging.CRITICAL)  # Real faults are raised.

_PNG_BIT_DEPTH = 24  # its offset in the file


def read_pages(data: bytes, limits: Limits) -> Iterator[Pixels]:
    """The one page: the first frame of an animation, or the main picture of an MPO."""
    yield _read(data, limits)


def open_checked(data: bytes, limits: Limits) -> Image.Image:
    """The image with its headers read and found to be within the limits."""
    name = identify(data).name
    # In these formats Pillow allocates an animation's canvas as soon as the file is opened.
    if name == "PNG":
        limits.check_size(*struct.unpack_from(">II", data, data.index(b"IHDR") + 4))
    elif name == "GIF":
        limits.check_size(*_gif_canvas(data))
    elif name == "WEBP" and data[12:16] == b"VP8X":
        limits.check_size(*(int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27)))
    image = Image.open(io.BytesIO(data), formats=[name])
    limits.check_size(*image.size)
    return image


def _gif_canvas(data: bytes) -> tuple[int, int]:
    """The declared screen, grown to hold the first frame."""
    screen_width, screen_height, flags = struct.unpack_from("<HHB", data, 6)
    at = 13 + (6 << (flags & 7) if flags & 0x80 else 0)
    while data[at] != ord(","):
        if data[at] == ord("!"):
            at += 2
            while data[at]:
                at += data[at] + 1
        at += 1
    left, top, width, height = struct.unpack_from("<4H", data, at + 1)
    return max(screen_width, left + width), max(screen_height, top + height)


def _read(data: bytes, limits: Limits) -> Pixels:
    with closing(open_checked(data, limits)) as image:
        image.load()
        mode, orientation = _mode(image), _orientation(image)
        width, height = image.size
        profile = image.info.get("icc_profile")
        return render(Picture(width, height, mode, _rows(image, mode, data), orientation, profile))


def _mode(image: Image.Image) -> str:
    if image.mode == "CMYK":
        return "CMYK"
    is_grey = Image.getmodebase(image.mode) == "L" and image.mode != "PA"
    return ("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else "")


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Viewers show such a picture as stored.
        return None


def _rows(image: Image.Image, mode: str, data: bytes) -> Callable[[int, int], Image.Image]:
    if image.format == "PNG" and data[_PNG_BIT_DEPTH] == 16:
        # Pillow keeps only the high byte of colour, which leaves 16 levels of a 12-bit scan.
        from imagecodecs import png_decode

        image.close()
        samples = np.atleast_3d(png_decode(data))
        stored = ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
        deep_rows = scaled_rows(samples, stored, 16)
        return lambda top, bottom: deep_rows(top, bottom).convert(mode)
    if image.mode.startswith("I"):
        return scaled_rows(np.atleast_3d(np.asarray(image)), mode, 16)

    def rows(top: int, bottom: int) -> Image.Image:
        band = image if bottom - top == image.height else image.crop((0, top, image.width, bottom))
        return band if band.mode == mode else band.convert(mode)

    return rows
