"""Everything the writer recognisers need of one character."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink import Cover, draw_glyph
from calliindex.networks import hand
from calliindex.writer.auto import shape as auto_shape
from calliindex.writer.ink import Mask, binarise
from calliindex.writer.published.features import PublishedFeatures, describe
from calliindex.writer.published.frame import cropped

_LENGTHS = struct.Struct("<II")
"""Of the two vectors that start a packed row. Only the first release filled the first."""
_STORED = np.dtype("<f2")


@dataclass(frozen=True)
class Mark:
    """One character, upright."""

    picture: Callable[[], Pixels]
    """Slow for a character of a page, whose traits need only its ink."""
    ink: Cover | None
    """As the ink network found it, if it did."""
    is_framed: bool
    """Whether it is all that its file shows. Cut from a page, its frame says nothing."""


@dataclass(frozen=True)
class Features:
    traits: NDArray[np.float16]
    """The hand network's."""
    packed: bytes
    """The shape of a framed character, and then the published features if they were wanted."""

    @classmethod
    def from_rows(cls, traits: bytes, packed: bytes) -> Self:
        return cls(np.frombuffer(traits, _STORED), packed)

    @property
    def shape(self) -> NDArray[np.float16] | None:
        skipped, length = _LENGTHS.unpack_from(self.packed)
        start = _LENGTHS.size + skipped * _STORED.itemsize
        shape = np.frombuffer(self.packed, _STORED, length, start)
        return shape if length and not np.isnan(shape[-1]) else None

    @cached_property
    def published(self) -> PublishedFeatures:
        start = _LENGTHS.size + sum(_LENGTHS.unpack_from(self.packed)) * _STORED.itemsize
        return PublishedFeatures.from_bytes(self.packed[start:])


@dataclass(frozen=True)
class Specimen:
    """A questioned character."""

    character: str | None
    features: Features


@dataclass(frozen=True)
class Enrolled:
    """A character by a known writer."""

    writer: str
    character: str | None
    features: Features
    page: int = 0
    """The same for all the characters of one page."""


def extract(marks: Sequence[Mark], published: bool = True) -> list[Features | None]:
    """None for a blank. The published features take most of the time, and `auto` needs none."""
    masks = [_mask(one) if published or one.is_framed or one.ink is None else None for one in marks]
    inks = [_ink(one, mask) for one, mask in zip(marks, masks, strict=True)]
    written = [ink for ink in inks if ink is not None]
    traits = iter(hand.traits(written).astype(_STORED) if written else ())
    return [
        None if ink is None else Features(next(traits), _packed(mask, one.is_framed, published))
        for one, mask, ink in zip(marks, masks, inks, strict=True)
    ]


def _mask(mark: Mark) -> Mask | None:
    """A threshold keeps the frame and the hairlines, but gives up on a rough ground."""
    mask = binarise(mark.picture())
    return (mark.ink > 127).view(np.uint8) if mask is None and mark.ink is not None else mask


def _ink(mark: Mark, mask: Mask | None) -> Cover | None:
    if mark.ink is not None or mask is None:
        return mark.ink
    strokes = cropped(mask)
    return draw_glyph(strokes * np.uint8(255), *strokes.shape[::-1])


def _packed(mask: Mask | None, is_framed: bool, published: bool) -> bytes:
    if mask is None:
        return _LENGTHS.pack(0, 0)
    shape = auto_shape.describe(mask).astype(_STORED) if is_framed else np.empty(0, _STORED)
    rest = describe(mask).to_bytes() if published else b""
    return _LENGTHS.pack(0, len(shape)) + shape.tobytes() + rest
