"""What an Image API service (1.1, 2 or 3) offers, and the URLs that ask for it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from calliindex.errors import BadInputError
from calliindex.sources.iiif.values import Node, count, kind, listed, nodes, text

Size = tuple[int, int]

_USUAL_TILE = 1024


@dataclass(frozen=True)
class Tiling:
    size: Size
    scale: int
    """Pixels of the full image to one pixel of a tile."""


@dataclass(frozen=True)
class Tile:
    urls: list[str]
    """Spellings of one request, since a static server knows only one of them."""
    corner: Size
    size: Size


@dataclass(frozen=True)
class ImageInfo:
    base: str
    version: int
    level: int
    size: Size
    allowed: Size
    """The largest whole image that the stated limits permit."""
    sizes: tuple[Size, ...]
    """Ready-made sizes within the limits, largest first."""
    tiling: Tiling | None
    extension: str

    def full_url(self) -> str:
        return self._url("full", "max" if self.version == 3 else "full")

    def sized_urls(self, size: Size, region: str = "full") -> list[str]:
        forms = [f"{size[0]},{size[1]}", f"{size[0]},"]
        return [self._url(region, form) for form in (forms if self.version == 3 else forms[::-1])]

    def tiles(self, tiling: Tiling) -> Iterator[Tile]:
        """Image API 3.0 implementation notes, "Tile Region Parameter Calculation"."""
        width, height = self.size
        across, down = (side * tiling.scale for side in tiling.size)
        for y in range(0, height, down):
            for x in range(0, width, across):
                extent = min(across, width - x), min(down, height - y)
                size = shrunk(extent, tiling.scale)
                region = f"{x},{y},{extent[0]},{extent[1]}"
                urls = self.sized_urls(size, region)
                if extent == self.size:
                    urls = self.sized_urls(size) + urls
                if tiling.scale == 1:
                    urls.append(self._url(region, "max" if self.version == 3 else "full"))
                yield Tile(urls, (x // tiling.scale, y // tiling.scale), size)

    def _url(self, region: str, size: str) -> str:
        quality = "native" if self.version == 1 else "default"
        return f"{self.base}/{region}/{size}/0/{quality}.{self.extension}"


def shrunk(size: Size, scale: int) -> Size:
    return math.ceil(size[0] / scale), math.ceil(size[1] / scale)


def is_info(document: Node) -> bool:
    return kind(document) not in ("manifest", "collection", "canvas") and "width" in document


def parse_info(document: Node, base: str) -> ImageInfo:
    size = width, height = _size(document)
    if not width or not height:
        raise BadInputError("info.json gives no width and height")
    profile = text([p for p in listed(document.get("profile")) if isinstance(p, str)])
    marks = f"{text(document.get('@context'))} {profile} {kind(document)}"
    version = 3 if re.search("image/3|imageservice3", marks) else 2
    version = 1 if re.search("image-api/|image/1", marks) else version
    level = int(found[1]) if (found := re.search("level([012])", profile)) else 0

    stated = [document, *nodes(document.get("profile"))]
    widest, tallest, area = (
        max(count(node.get(key)) for node in stated) for key in ("maxWidth", "maxHeight", "maxArea")
    )
    tallest = tallest or widest or height  # The specification's default for maxHeight.
    widest, area = widest or width, area or width * height
    scale = min(1, widest / width, tallest / height, math.sqrt(area / (width * height)))
    allowed = max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))
    sizes = {
        (w, h)
        for w, h in map(_size, nodes(document.get("sizes")))
        if 0 < w <= min(widest, width) and 0 < h <= tallest and w * h <= area
    }
    tiling = _tiling(document)
    if tiling is None and level and allowed == size:
        tiling = Tiling((_USUAL_TILE, _USUAL_TILE), 1)
    preferred = [f for f in listed(document.get("preferredFormats")) if f in ("jpg", "png", "webp")]
    ordered = tuple(sorted(sizes, reverse=True))
    return ImageInfo(base, version, level, size, allowed, ordered, tiling, [*preferred, "jpg"][0])


def _size(node: Node) -> Size:
    return count(node.get("width")), count(node.get("height"))


def _tiling(document: Node) -> Tiling | None:
    """The finest tiles on offer, and of those the largest."""
    old = {
        "width": document.get("tile_width"),
        "height": document.get("tile_height"),
        "scaleFactors": document.get("scale_factors"),
    }
    offers = []
    for node in [*nodes(document.get("tiles")), old]:
        width, height = _size(node)
        if width:
            scale = min(filter(None, map(count, listed(node.get("scaleFactors")))), default=1)
            offers.append(Tiling((width, height or width), scale))
    return min(offers, key=lambda offer: (offer.scale, -offer.size[0]), default=None)
