"""The four published features of one character."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calliindex.errors import BadInputError
from calliindex.vocabulary import NO_WRITING
from calliindex.writer.ink import Mask
from calliindex.writer.published.frame import cropped, in_square
from calliindex.writer.published.strokes import Strokes, find_strokes
from calliindex.writer.published.vectors import Vector, geometry, spectrum, wdih

_STORED = np.dtype("<f2")
_ENDS = (400, 410, 666)


@dataclass(frozen=True)
class PublishedFeatures:
    """Only the geometry sees the frame; the rest describe the ink's box, scaled to fill it."""

    wdih: Vector
    """(400,)."""
    geometry: Vector
    """(10,)."""
    spectrum: Vector
    """(256,)."""
    strokes: Strokes
    """(at least 1, 5)."""

    def to_bytes(self) -> bytes:
        parts = [self.wdih, self.geometry, self.spectrum, self.strokes.ravel()]
        return np.concatenate(parts).astype(_STORED).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        values = np.frombuffer(data, _STORED).astype(np.float32)
        directions, placing, magnitudes, strokes = np.split(values, _ENDS)
        return cls(directions, placing, magnitudes, strokes.reshape(-1, 5))


def describe(mask: Mask) -> PublishedFeatures:
    """Describe the 0/1 ink of one character in its whole frame, which may have any size."""
    if not mask.any():
        raise BadInputError(NO_WRITING)
    square = in_square(cropped(mask))
    exact = PublishedFeatures(
        wdih(square),
        np.minimum(geometry(mask), np.finfo(_STORED).max),
        spectrum(square),
        find_strokes(mask),
    )
    # Rounded as in storage, so that a question and an enrolled sample are described alike.
    return PublishedFeatures.from_bytes(exact.to_bytes())
