"""Measuring, cropping and saving fetched images."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from calliindex.errors import BadInputError
from calliindex.sources.iiif.info import Size

Image.MAX_IMAGE_PIXELS = None  # check_pixels is the limit.

_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "GIF", "BMP")
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?)"
_REGION = re.compile("(pct:)?" + ",".join([_NUMBER] * 4))


def check_pixels(size: Size, max_megapixels: int) -> None:
    if size[0] * size[1] > max_megapixels * 10**6:
        raise BadInputError(
            f"the image, {size[0]} x {size[1]}, is larger than {max_megapixels} megapixels; "
            "raise CALLIINDEX_MAX_MEGAPIXELS to accept it"
        )


@contextmanager
def opened(data: bytes, max_megapixels: int) -> Iterator[Image.Image]:
    """Only the header is read until the pixels are used."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            check_pixels(image.size, max_megapixels)
            yield image
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise BadInputError("the server's answer is not a readable image") from error


def encode(image: Image.Image) -> bytes:
    """Save without loss."""
    file = io.BytesIO()
    if image.mode in ("CMYK", "LAB", "F", "I"):
        image.save(file, "TIFF")
    else:
        image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def select(image: Image.Image, full: Size, region: str, rotation: str) -> Image.Image:
    """Apply an Image API region, given in pixels of the `full` size, and a clockwise rotation."""
    if region == "square":
        side = min(full)
        region = f"{(full[0] - side) // 2},{(full[1] - side) // 2},{side},{side}"
    if region != "full":
        image = image.crop(_box(region, full, image.size))
    turn = re.fullmatch("(!?)" + _NUMBER, rotation)
    if not turn:
        raise BadInputError("the image's rotation is not a number")
    if turn[1]:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    # Only quarter turns: the corners that any other angle adds would be taken for ink or paper.
    return image.rotate(-90 * round(float(turn[2]) / 90), expand=True)


def _box(region: str, full: Size, size: Size) -> tuple[int, int, int, int]:
    found = _REGION.fullmatch(region)
    if not found:
        raise BadInputError("the image's region is not x,y,width,height")
    x, y, width, height = map(float, found.groups()[1:])
    across, down = (100, 100) if found[1] else full
    left, right = (round(min(edge / across, 1) * size[0]) for edge in (x, x + width))
    top, bottom = (round(min(edge / down, 1) * size[1]) for edge in (y, y + height))
    if left == right or top == bottom:
        raise BadInputError("the image's region lies outside the image")
    return left, top, right, bottom
