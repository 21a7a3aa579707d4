"""The three features of fixed length. Each takes 0/1 ink."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.ink import Mask
from calliindex.writer.published.frame import FRAME

Vector = NDArray[np.float32]

_BLOCK = 8
_BLOCKS = FRAME // _BLOCK
_CELL = 10
_CELLS = FRAME // _CELL


def _direction_weights() -> NDArray[np.float64]:
    """(16, 4): [1 2 1] around every second direction, with opposite directions merged."""
    apart = (np.arange(16)[:, None] - 2 * np.arange(4) + 4) % 8 - 4
    return np.asarray(np.maximum(0, 2 - np.abs(apart)), np.float64)


def _block_weights() -> NDArray[np.float64]:
    """(10, 20): a Gaussian on each pair of blocks, with Kimura's σ = √2 · interval / π."""
    apart = np.arange(_BLOCKS) - (np.arange(0, _BLOCKS, 2)[:, None] + 0.5)
    weights = np.exp(-0.5 * (apart / (2 * np.sqrt(2) / np.pi)) ** 2)
    return np.asarray(weights / weights.sum(axis=1).max())


_DIRECTION_WEIGHTS = _direction_weights()
_BLOCK_WEIGHTS = _block_weights()


def wdih(square: Mask) -> Vector:
    """The weighted direction index histogram of (160, 160) ink, as (400,).

    It is laid out (4, 10, 10): the directions —, /, | and \\, then rows, then columns. Each two
    successive chain-code steps of a contour sum to one of 16 directions, counted in the block of
    the pixel between them.
    """
    contours, _ = cv2.findContours(square, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return np.zeros(400, np.float32)
    loops = [np.concatenate([c[-1:, 0], c[:, 0], c[:1, 0]]) for c in contours]
    across = np.concatenate([loop[2:] - loop[:-2] for loop in loops])
    moved = across.any(axis=1)  # The two steps cancel at the tip of a hairline.
    dx, dy = across[moved].T
    column, row = np.concatenate(contours)[moved, 0].T // _BLOCK
    direction = np.rint(np.arctan2(-dy, dx) * (8 / np.pi)).astype(int) % 16
    counts = np.bincount((direction * _BLOCKS + row) * _BLOCKS + column, minlength=16 * _BLOCKS**2)
    planes = (_DIRECTION_WEIGHTS.T @ counts.reshape(16, -1)).reshape(4, _BLOCKS, _BLOCKS)
    return np.asarray(_BLOCK_WEIGHTS @ planes @ _BLOCK_WEIGHTS.T, np.float32).ravel()


def geometry(mask: Mask) -> Vector:
    """Size and position of the ink in a frame of any shape, as (10,).

    Left, top, right, bottom, the centre of gravity's x and y, 2(w + h), w / h, and w and h as
    shares of the frame. Lengths are scaled so that the frame's longer side is 160.
    """
    left, top, width, height = cv2.boundingRect(mask)
    moments = cv2.moments(mask, binaryImage=True)
    centre = [moments[axis] / moments["m00"] + 0.5 for axis in ("m10", "m01")]
    lengths = np.array([left, top, left + width, top + height, *centre, 2 * (width + height)])
    ratios = [width / height, width / mask.shape[1], height / mask.shape[0]]
    return np.array([*lengths * FRAME / max(mask.shape), *ratios], np.float32)


def spectrum(square: Mask) -> Vector:
    """Magnitudes of the 2-D DFT of ink density in 10 × 10 cells of (160, 160) ink, as (256,)."""
    density = cv2.resize(square.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return np.asarray(np.abs(np.fft.fft2(density)), np.float32).ravel()
