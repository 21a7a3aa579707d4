"""From a file to its characters' features. Ingestion and queries share this path."""

from dataclasses import dataclass

import numpy as np

from calliindex.imaging.decode import decode_pages
from calliindex.imaging.ink import find_ink
from calliindex.search.base import DIMENSIONS, Points
from calliindex.settings import Settings
from calliindex.style import sift, texture


@dataclass(frozen=True)
class DescribedCharacter:
    page: int
    box: tuple[int, int, int, int]
    sift: Points
    gabor: np.typing.NDArray[np.float16]
    gist: np.typing.NDArray[np.float16]


@dataclass(frozen=True)
class Description:
    page_sizes: list[tuple[int, int]]
    """Upright width and height."""
    characters: list[DescribedCharacter]


def describe_file(data: bytes, settings: Settings) -> Description:
    description = Description([], [])
    for number, pixels in enumerate(decode_pages(data, settings.max_megapixels, settings.max_pages), start=1):
        description.page_sizes.append((pixels.shape[1], pixels.shape[0]))
        if glyph := find_ink(pixels):
            description.characters.append(
                DescribedCharacter(
                    page=number,
                    box=glyph.box,
                    sift=sift.describe(glyph),
                    gabor=texture.gabor(glyph).astype("<f2"),
                    gist=texture.gist(glyph).astype("<f2"),
                )
            )
    return description


def points_from(blob: bytes) -> Points:
    return np.frombuffer(blob, np.uint8).reshape(-1, DIMENSIONS)
