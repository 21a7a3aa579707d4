"""Spectral Hashing (Weiss, Torralba and Fergus, 2008)."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import DIMENSIONS, Points, as_points, map_array, sample_rows
from calliindex.search.buckets import PIECE_BITS, PIECES, Buckets, Vectors, find_centres, widen
from calliindex.search.shortlist import ShortlistIndex

BITS = PIECES * PIECE_BITS
CODE_BYTES = BITS // 8
_TRAINING_POINTS = 65_536
_CHUNK = 4096
_AXIS_SCALE = 1024
_SET_BIT = 128  # A bit as a coordinate; large, so that whole-numbered centres are fine enough.
_PROBES = 80
_SPARE_CANDIDATES = 160


@dataclass(frozen=True, eq=False)
class SpectralHash:
    """One sinusoid a bit: bit = [cos(pi * mode * (x . axis - low) / span) > 0].

    `axes` is (128, 256), each bit's principal axis; the other fields are (256,). Axes are
    scaled and rounded to integers, so that projections are exact and a point has the same code
    in any batch and on any machine.
    """

    axes: NDArray[np.float32]
    lows: NDArray[np.float32]
    spans: NDArray[np.float32]
    modes: NDArray[np.float32]

    @classmethod
    def fit(cls, points: Points) -> Self:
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
        frequencies = np.arange(1, BITS + 1)[:, None] / spans
        mode, axis = np.divmod(np.argsort(frequencies, axis=None, kind="stable")[:BITS], DIMENSIONS)
        fields = (axes[:, axis], lows[axis], spans[axis], mode + 1)
        return cls(*(np.ascontiguousarray(field, np.float32) for field in fields))

    def phases(self, points: Points) -> NDArray[np.float32]:
        """Each sinusoid's argument in half turns, shape (n, 256)."""
        along: NDArray[np.float32] = points.astype(np.float32) @ self.axes - self.lows
        return along * (self.modes / self.spans)

    def encode(self, points: Points) -> NDArray[np.uint8]:
        """Codes of shape (n, 32)."""
        points = as_points(points)
        codes = np.empty((len(points), CODE_BYTES), np.uint8)
        for start in range(0, len(points), _CHUNK):
            rows = slice(start, start + _CHUNK)
            phase = self.phases(points[rows])
            # cos(pi * t) is positive where the integer nearest to t is even.
            codes[rows] = np.packbits((np.rint(phase).astype(np.int32) & 1) == 0, axis=1)
        return codes

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.save(buffer, np.vstack([self.axes, self.lows, self.spans, self.modes]))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        table = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
        return cls(table[:DIMENSIONS], *table[DIMENSIONS:])


def _corners(codes: NDArray[np.uint8]) -> Vectors:
    """Codes as corners of a cube, where squared distance is proportional to Hamming distance."""
    return np.unpackbits(codes, axis=1) * np.float32(_SET_BIT)


def _bucket(codes: NDArray[np.uint8]) -> Buckets:
    """Group similar codes. The codebook lists all 16 patterns of four bits, so it loses none."""
    patterns = _corners(np.arange(2**PIECE_BITS, dtype=np.uint8)[:, None])[:, -PIECE_BITS:]
    codebook = np.tile(patterns, (PIECES, 1, 1))
    return Buckets.build(codes, _corners, find_centres(codes, _corners), codebook)


class SpectralIndex(ShortlistIndex):
    """Scans the buckets of codes nearest to a query's own, then re-ranks the best."""

    def __init__(
        self, points: Points, model: SpectralHash, codes: NDArray[np.uint8] | Buckets
    ) -> None:
        """`codes` is `model.encode(points)`, or those codes already in buckets."""
        super().__init__(points)
        if not isinstance(codes, Buckets):
            if codes.shape != (len(points), CODE_BYTES):
                raise ValueError(f"{len(points)} points cannot have codes of shape {codes.shape}")
            codes = _bucket(codes)
        self._model = model
        self._buckets = codes

    @classmethod
    def build(cls, points: Points) -> Self:
        model = SpectralHash.fit(points)
        return cls(points, model, model.encode(points))

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = SpectralHash.from_bytes((folder / "model.npy").read_bytes())
        return cls(map_array(folder, "points"), model, Buckets.load(folder))

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._buckets.save(folder)
        (folder / "model.npy").write_bytes(self._model.to_bytes())

    def _candidates(self, queries: Points, k: int) -> NDArray[np.int64]:
        # A query's bit counts for less where its sinusoid is near zero and the sign is unsure.
        signs = np.clip(2 * np.cos(np.pi * self._model.phases(queries)), -1, 1)
        vectors = np.rint((signs + 1) * (_SET_BIT / 2))
        length = min(widen(4 * k + _SPARE_CANDIDATES, len(self)), len(self))
        return self._buckets.shortlist(vectors, widen(_PROBES, len(self)), length)
