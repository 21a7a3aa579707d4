"""The baselines: one Gabor or GIST vector a character, and plain nearest neighbours."""

from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.imaging.ink import Glyph
from calliindex.style.published.vote import Verdict

SIDE = 64  # pixels at which a glyph is filtered
WAVELENGTHS = (3.0, 6.0, 12.0, 24.0)  # pixels, an octave apart
ORIENTATIONS = 8
GRID = 4
QUERY_BATCH = 256  # bounds the table of distances

Vector = NDArray[np.float32]


def gabor(glyph: Glyph) -> Vector:
    """Mean and deviation of each filter's magnitude over the whole glyph; (64,), unit length.

    Manjunath and Ma (1996), "Texture features for browsing and retrieval of image data".
    """
    magnitudes = _magnitudes(glyph)
    return _unit(np.concatenate([magnitudes.mean((1, 2)), magnitudes.std((1, 2))]))


def gist(glyph: Glyph) -> Vector:
    """Mean of each filter's magnitude in each cell of a 4 x 4 grid; (512,), unit length.

    Oliva and Torralba (2001), "Modeling the shape of the scene". Their local contrast
    normalisation is left out, because a glyph's contrast is already uniform.
    """
    cell_means = np.repeat(np.eye(GRID, dtype=np.float32), SIDE // GRID, axis=1) * GRID / SIDE
    return _unit((cell_means @ _magnitudes(glyph) @ cell_means.T).ravel())


class TextureLibrary:
    """Labelled vectors, (n, d), with the style of each. The k nearest vote, one vote each."""

    def __init__(self, vectors: ArrayLike, styles: Sequence[str], k: int = 5) -> None:
        self._vectors = np.asarray(vectors, np.float32)
        if len(self._vectors) != len(styles) or len(styles) == 0 or k < 1:
            raise ValueError("a library needs at least one vector, a style for each, and k >= 1")
        self.styles = tuple(dict.fromkeys(styles))
        self._labels = np.array([self.styles.index(style) for style in styles])
        self._squared_lengths = (self._vectors**2).sum(1)
        # With more voters than a style has examples, it would lose even to an exact match.
        self._k = min(k, int(np.bincount(self._labels).min()))

    def classify(self, vectors: ArrayLike) -> list[Verdict]:
        """One verdict for each row of (m, d). Scores are shares of the vote."""
        queries = np.asarray(vectors, np.float32)
        return [
            self._vote(labels)
            for start in range(0, len(queries), QUERY_BATCH)
            for labels in self._labels[self._nearest(queries[start : start + QUERY_BATCH])]
        ]

    def _nearest(self, queries: Vector) -> NDArray[np.intp]:
        """(m, k) rows of the library, nearest first."""
        distances = self._squared_lengths - 2 * queries @ self._vectors.T  # less |query|²
        rows = np.argpartition(distances, self._k - 1, axis=1)[:, : self._k]
        return np.take_along_axis(rows, np.take_along_axis(distances, rows, 1).argsort(1), 1)

    def _vote(self, labels: NDArray[np.intp]) -> Verdict:
        shares = np.bincount(labels, minlength=len(self.styles)) / len(labels)
        best = labels[shares[labels].argmax()]  # a tie goes to the nearer neighbour
        scores = dict(zip(self.styles, shares.tolist(), strict=True))
        return Verdict(self.styles[best], float(shares[best]), scores)


def _magnitudes(glyph: Glyph) -> Vector:
    """(32, 64, 64) magnitudes of the filter responses, by wavelength and then orientation."""
    return _filtered(cv2.resize(glyph.ink, (SIDE, SIDE), interpolation=cv2.INTER_AREA).tobytes())


@lru_cache(maxsize=1)  # Both features are asked of each glyph in turn.
def _filtered(pixels: bytes) -> Vector:
    ink = np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE).astype(np.float32)
    from scipy import fft  # Slow to load, and seldom needed.

    responses = fft.ifft2(fft.fft2(ink) * _filter_bank(), overwrite_x=True)
    return np.asarray(np.abs(responses), np.float32)


@cache
def _filter_bank() -> Vector:
    """(32, 64, 64) transfer functions: Gaussians in radius and angle about each frequency."""
    fy, fx = np.meshgrid(np.fft.fftfreq(SIDE), np.fft.fftfreq(SIDE), indexing="ij")
    frequency = fx + 1j * fy
    step = np.pi / ORIENTATIONS
    turns = [np.angle(frequency * np.exp(-1j * step * i)) for i in range(ORIENTATIONS)]
    # Both widths make neighbouring filters meet at about half their height.
    angular = np.exp(-0.5 * (np.array(turns) / (0.45 * step)) ** 2)
    radial = np.exp(-0.5 * ((np.multiply.outer(WAVELENGTHS, abs(frequency)) - 1) / 0.3) ** 2)
    radial[:, 0, 0] = 0  # the amount of ink is not texture
    return np.asarray(radial[:, None] * angular, np.float32).reshape(-1, SIDE, SIDE)


def _unit(energies: NDArray[np.floating]) -> Vector:
    """Square roots of the energies' shares, so Euclidean distance is Hellinger distance."""
    return np.asarray(np.sqrt(energies / max(float(energies.sum()), 1e-9)), np.float32)
