"""The first step: from a page's pixels to its regions, lines and characters."""

from collections.abc import Iterator
from functools import cache
from typing import Protocol

import numpy as np

from calliindex.containers import Segmentation
from calliindex.errors import within_memory
from calliindex.imaging.decode import Pixels, decode_pages
from calliindex.imaging.formats.limits import require_memory
from calliindex.imaging.second_opinion import looks_like_a_crop
from calliindex.imaging.segment import segment
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_rows
from calliindex.settings import Settings
from calliindex.vocabulary import Layout


class Finder(Protocol):
    def __call__(self, pixels: Pixels, layout: Layout, /) -> Segmentation: ...


def read_pages(data: bytes, settings: Settings) -> Iterator[Pixels]:
    reserve_blas_buffer()
    return decode_pages(data, settings.max_megapixels, settings.max_pages)


@cache
@within_memory()
def reserve_blas_buffer() -> None:
    """OpenBLAS allocates at its first large product, and ends the process if it finds no room."""
    require_memory(0)
    np.ones((256, 256)) @ np.ones((256, 256))


def _find(pixels: Pixels, layout: Layout) -> Segmentation:
    """The second opinion on each box is its encoding too, so that is kept."""
    found, opinions = segment(pixels, layout)
    for character, row in zip(found.characters, encoding_rows(opinions), strict=True):
        character.features[embedding_version()] = row
    return found


find: Finder = _find
"""The finder that `models.FINDER` names."""


def vouched(found: Segmentation, pixels: Pixels, layout: Layout) -> Segmentation:
    """Where a person has said that it is writing, a crop need not convince the networks.

    They doubt scripts that they have never seen, and the simplest strokes of a pen.
    """
    if found.characters or layout != Layout.AUTO or not looks_like_a_crop(pixels):
        return found
    return find(pixels, Layout.CHARACTER)
