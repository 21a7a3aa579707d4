"""Formats that hold one page: JPEG, PNG, GIF, BMP, WebP, AVIF and JPEG 2000."""

import io
import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np
from PIL import Image

from calliindex.imaging.formats.aspect import square_size, squared
from calliindex.imaging.formats.boxes import item_sizes
from calliindex.imaging.formats.exif import read_exif
from calliindex.imaging.formats.limits import Limits
from calliindex.imaging.formats.picture import Picture, Pixels, render, scaled_rows
from calliindex.imaging.formats.raster_aspect import stated_aspect
from calliindex.imaging.formats.signatures import identify

logging.getLogger("imagecodecs").setLevel(logging.CRITICAL)  # Real faults are raised.

_PNG_BIT_DEPTH = 24  # its offset in the file
_HUGE_PIXELS = 50_000_000
_WEBP_SIDES = 2**14  # A still picture's side has 14 bits.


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
    elif name == "WEBP":
        limits.check_size(*_webp_canvas(data))
    elif name == "AVIF":  # libavif has a limit of its own, and calls what is over it malformed.
        for size in item_sizes(data):
            limits.check_size(*size)
    image = Image.open(io.BytesIO(data), formats=[name])
    limits.check_size(*image.size)
    return image


def _webp_canvas(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":  # extended
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":  # lossless
        height, width = divmod(int.from_bytes(data[21:25], "little"), _WEBP_SIDES)
        return width + 1, height % _WEBP_SIDES + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width % _WEBP_SIDES, height % _WEBP_SIDES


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
        width, height = image.size
        # Pillow would decode a PNG to look for EXIF, which may follow the pixels.
        exif = read_exif(image.info.get("exif", b""))
        aspect = stated_aspect(image, data)
        limits.check_size(*square_size(width, height, aspect or exif.aspect))
        if _is_huge_plain_jpeg(image) and read_exif(image).orientation in (1, None):
            return squared(_decoded_in_place(image, data), aspect or exif.aspect, 1)
        image.load()
        mode, exif, profile = _mode(image), read_exif(image), image.info.get("icc_profile")
        aspect = aspect or exif.aspect
        limits.check_size(*square_size(width, height, aspect))
        rows = _rows(image, mode, data)
        upright = render(Picture(width, height, mode, rows, exif.orientation, profile))
    return squared(upright, aspect, exif.orientation)


def _is_huge_plain_jpeg(image: Image.Image) -> bool:
    is_huge = image.width * image.height > _HUGE_PIXELS
    return is_huge and image.format == "JPEG" and image.mode == "RGB"


def _decoded_in_place(image: Image.Image, data: bytes) -> Pixels:
    """Three bytes a pixel, where Pillow's four and our copy of them would make seven."""
    from imagecodecs import jpeg8_decode

    # A miniature first, since only Pillow refuses a file that is cut short.
    image.draft("RGB", (1, 1))
    image.load()
    return np.asarray(jpeg8_decode(data, outcolorspace="RGB"), np.uint8)


def _mode(image: Image.Image) -> str:
    if image.mode == "CMYK":
        return "CMYK"
    is_grey = Image.getmodebase(image.mode) == "L" and image.mode != "PA"
    return ("L" if is_grey else "RGB") + ("A" if image.has_transparency_data else "")


def _rows(image: Image.Image, mode: str, data: bytes) -> Callable[[int, int], Image.Image]:
    if image.format == "PNG" and data[_PNG_BIT_DEPTH] == 16:
        # Pillow keeps only the high byte of colour, which leaves 16 levels of a 12-bit scan.
        from imagecodecs import png_decode

        image.close()
        deep_rows = Picture.of_samples(np.atleast_3d(png_decode(data)), 16).rows
        return lambda top, bottom: deep_rows(top, bottom).convert(mode)
    if image.mode.startswith("I"):
        return scaled_rows(np.atleast_3d(np.asarray(image)), mode, 16)

    def rows(top: int, bottom: int) -> Image.Image:
        band = image if bottom - top == image.height else image.crop((0, top, image.width, bottom))
        return band if band.mode == mode else band.convert(mode)

    return rows
