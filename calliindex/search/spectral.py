"""Spectral Hashing (Weiss, Torralba and Fergus, 2008)."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import DIMENSIONS, Points, as_points, sample_rows
from calliindex.search.linear import LinearIndex

BITS = 256
_TRAINING_POINTS = 65_536
_CHUNK = 4096
_AXIS_SCALE = 1024


@dataclass(frozen=True, eq=False)
class SpectralHash:
    """One sinusoid a bit: bit = [cos(pi * mode * (x . axis - low) / span) > 0].

    `axes` is (128, bits), each bit's principal axis; the other fields are (bits,). Axes are
    scaled and rounded to integers, so that projections are exact and a point has the same code
    in any batch and on any machine.
    """

    axes: NDArray[np.float32]
    lows: NDArray[np.float32]
    spans: NDArray[np.float32]
    modes: NDArray[np.float32]

    @classmethod
    def fit(cls, points: Points, bits: int = BITS) -> Self:
        """Choose the sinusoids of lowest frequency, mode / span, along the principal axes."""
        sample = sample_rows(as_points(points), _TRAINING_POINTS).astype(np.float64)
        if not len(sample):
            sample = np.zeros((1, DIMENSIONS))
        total = sample.sum(axis=0)
        scatter = len(sample) * (sample.T @ sample) - np.outer(total, total)
        axes = np.rint(np.linalg.eigh(scatter).eigenvectors * _AXIS_SCALE)
        projected = sample @ axes
        lows = projected.min(axis=0)
        spans = np.maximum(projected.max(axis=0) - lows, 1)
        frequencies = np.arange(1, bits + 1)[:, None] / spans
        mode, axis = np.divmod(np.argsort(frequencies, axis=None, kind="stable")[:bits], DIMENSIONS)
        fields = (axes[:, axis], lows[axis], spans[axis], mode + 1)
        return cls(*(np.ascontiguousarray(field, np.float32) for field in fields))

    def encode(self, points: Points) -> NDArray[np.uint8]:
        """Codes of shape (n, bits / 8)."""
        points = as_points(points)
        codes = np.empty((len(points), len(self.modes) // 8), np.uint8)
        rates = self.modes / self.spans
        for start in range(0, len(points), _CHUNK):
            rows = slice(start, start + _CHUNK)
            phase = (points[rows].astype(np.float32) @ self.axes - self.lows) * rates
            # cos(pi * t) is positive where the integer nearest to t is even.
            codes[rows] = np.packbits((np.rint(phase).astype(np.int32) & 1) == 0, axis=1)
        return codes

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.save(buffer, np.vstack([self.axes, self.lows, self.spans, self.modes]))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        table = np.load(io.BytesIO(data))
        return cls(table[:DIMENSIONS], *table[DIMENSIONS:])


class SpectralIndex(LinearIndex):
    def __init__(self, points: Points, model: SpectralHash, codes: NDArray[np.uint8]) -> None:
        super().__init__(points)
