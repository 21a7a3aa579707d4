"""The IIIF Image API 3: what a request asks for, its pixels, and `info.json`."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cv2
import numpy as np
from PIL import Image

from calliindex.containers import Box
from calliindex.errors import UsageError
from calliindex.imaging.decode import Pixels

Size = tuple[int, int]

CONTEXT = "http://iiif.io/api/image/3/context.json"
MAX_SIDE = 30_000
MAX_AREA = 25_000_000
TILE = 512
WHOLE = "full/max/0/default.jpg"
MEDIA_TYPES = {"jpg": "image/jpeg", "png": "image/png"}

_QUALITIES = ("default", "color", "gray", "bitonal")
_LONGEST_LISTED_SIDE = 2048
_INTEGER = "([0-9]{1,9})"
_DECIMAL = r"([0-9]{1,9}(?:\.[0-9]{1,20})?)"


@dataclass(frozen=True)
class ImageRequest:
    region: Box
    size: Size
    is_mirrored: bool
    quarter_turns: int
    """Clockwise."""
    quality: str
    format: str


def parse_request(path: str, full: Size) -> ImageRequest:
    """`path` is what follows the identifier."""
    parts = re.fullmatch(r"([^/]+)/([^/]+)/(!?)([^/]+)/([^/.]+)\.([^/]+)", path)
    if not parts:
        raise UsageError("Ask for region/size/rotation/quality.format.")
    region, size, mirror, rotation, quality, format_ = parts.groups()
    if not re.fullmatch(r"(0|90|180|270|360)(\.0+)?", rotation):
        raise UsageError("Give the rotation as 0, 90, 180 or 270.")
    if quality not in _QUALITIES:
        raise UsageError(f"Give the quality as one of {', '.join(_QUALITIES)}.")
    if format_ not in MEDIA_TYPES:
        raise UsageError(f"Give the format as {' or '.join(MEDIA_TYPES)}.")
    box, turns = _region(region, full), int(float(rotation)) // 90 % 4
    return ImageRequest(box, _size(size, box[2:]), bool(mirror), turns, quality, format_)


def _region(text: str, full: Size) -> Box:
    width, height = full
    if text == "full":
        return 0, 0, width, height
    if text == "square":
        side = min(full)
        return (width - side) // 2, (height - side) // 2, side, side
    if found := re.fullmatch(",".join([_INTEGER] * 4), text):
        x, y, across, down = map(int, found.groups())
    elif found := re.fullmatch("pct:" + ",".join([_DECIMAL] * 4), text):
        shares = zip(found.groups(), full * 2, strict=True)
        x, y, across, down = (round(Fraction(share) * side / 100) for share, side in shares)
    else:
        raise UsageError("Give the region as full, square, x,y,w,h or pct:x,y,w,h.")
    across, down = min(across, width - x), min(down, height - y)
    if min(across, down) < 1:
        raise UsageError(f"The region holds nothing of the image, which is {width} x {height}.")
    return x, y, across, down


def _size(text: str, region: Size) -> Size:
    may_enlarge, form = text.startswith("^"), text.removeprefix("^")
    most = math.inf if may_enlarge else 1
    if form == "max":
        return largest_size(region, most)
    if found := re.fullmatch(f"!{_INTEGER},{_INTEGER}", form):
        scale = min(most, int(found[1]) / region[0], int(found[2]) / region[1])
        size = largest_size(region, scale) if scale else (0, 0)
    elif found := re.fullmatch(f"pct:{_DECIMAL}", form):
        # Past 100% is an enlargement, even if it comes to less than a pixel.
        whole = math.ceil if Fraction(found[1]) > 100 else round
        width, height = (whole(Fraction(found[1]) * side / 100) for side in region)
        size = width, height
    elif form != "," and (found := re.fullmatch(f"{_INTEGER}?,{_INTEGER}?", form)):
        size = (
            int(found[1] or max(1, round(int(found[2]) * region[0] / region[1]))),
            int(found[2] or max(1, round(int(found[1]) * region[1] / region[0]))),
        )
    else:
        raise UsageError('Give the size as "max", "w,", ",h", "w,h", "!w,h" or "pct:n".')
    if min(size) < 1:
        raise UsageError("The size is less than a pixel.")
    if not may_enlarge and (size[0] > region[0] or size[1] > region[1]):
        raise UsageError("The size is larger than the region; put ^ before it to enlarge.")
    if max(size) > MAX_SIDE or math.prod(size) > MAX_AREA:
        raise UsageError(f"The size is over {MAX_SIDE} pixels a side or {MAX_AREA} in all.")
    return size


def largest_size(region: Size, scale: float = 1) -> Size:
    """The region at `scale`, or as near to that as the limits allow."""
    scale = min(scale, MAX_SIDE / max(region), math.sqrt(MAX_AREA / math.prod(region)))
    width, height = (max(1, int(side * scale + 1e-6)) for side in region)
    return width, height


def service(identifier: str, is_static: bool) -> dict[str, Any]:
    profile = "level0" if is_static else "level2"
    return {"id": identifier, "type": "ImageService3", "profile": profile}


def information(identifier: str, full: Size, is_static: bool = False) -> dict[str, Any]:
    factors = [2**level for level in range(((max(full) - 1) // TILE).bit_length() + 1)]
    sizes = [[math.ceil(side / factor) for side in full] for factor in reversed(factors)]
    extras = {
        "extraQualities": list(_QUALITIES[1:]),
        "extraFeatures": ["mirroring", "sizeUpscaling"],
    }
    return {
        "@context": CONTEXT,
        **service(identifier, is_static),
        "protocol": "http://iiif.io/api/image",
        "width": full[0],
        "height": full[1],
        "maxWidth": MAX_SIDE,
        "maxHeight": MAX_SIDE,
        "maxArea": MAX_AREA,
        "sizes": [{"width": w, "height": h} for w, h in sizes if max(w, h) <= _LONGEST_LISTED_SIDE],
        "tiles": [{"width": TILE, "height": TILE, "scaleFactors": factors}],
        **({} if is_static else extras),
    }


def pyramid(pixels: Pixels) -> list[Pixels]:
    """The picture, and each half of the last until one fits a tile."""
    levels = [pixels]
    while max(levels[-1].shape[:2]) > TILE and min(levels[-1].shape[:2]) > 1:
        half = cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels.append(np.asarray(half, np.uint8))
    return levels


def render(levels: Sequence[Pixels], request: ImageRequest) -> bytes:
    return finish(part_of(levels, request.region, request.size), request)


def part_of(levels: Sequence[Pixels], region: Box, size: Size) -> Pixels:
    """From the smallest level of a `pyramid` that has the detail for this size."""
    x, y, width, height = region
    # An edge tile's size is rounded up, which must not send it to the level below.
    reduction = min(width // max(1, size[0] - 1), height // max(1, size[1] - 1))
    level = min(len(levels), max(1, reduction).bit_length()) - 1
    pixels, step = levels[level], 2**level
    top, left = min(y // step, pixels.shape[0] - 1), min(x // step, pixels.shape[1] - 1)
    bottom, right = math.ceil((y + height) / step), math.ceil((x + width) / step)
    return pixels[top:bottom, left:right]


def resized(region: Pixels, size: Size) -> Pixels:
    if region.shape[1::-1] == size:
        return region
    way = cv2.INTER_AREA if region.shape[1] >= size[0] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(region, size, interpolation=way), np.uint8)


def finish(region: Pixels, request: ImageRequest) -> bytes:
    """The answer, from the request's region at any scale."""
    region = resized(region, request.size)
    region = region[:, ::-1] if request.is_mirrored else region
    picture = Image.fromarray(np.ascontiguousarray(np.rot90(region, -request.quarter_turns)))
    if request.quality == "gray":
        picture = picture.convert("L")
    elif request.quality == "bitonal":
        picture = picture.convert("L").convert("1", dither=Image.Dither.NONE)
    file = io.BytesIO()
    if request.format == "png":
        picture.save(file, "PNG", compress_level=1)
    else:
        picture.save(file, "JPEG", quality=90)
    return file.getvalue()
