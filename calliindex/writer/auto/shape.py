"""The shape of a whole character, for comparing it with other samples of the same character.

Outline directions are pooled under Gaussian windows, as in gradient features for character
recognition, in several frames of reference. Square roots even out the variance of the counts.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.ink import FRAME, Mask

Floats = NDArray[np.floating[Any]]

SIZE = 288 + 256 + 200 + 256 + 300 + 11 + 14


def describe(mask: Mask) -> NDArray[np.float16]:
    """Return (SIZE,), each part scaled by its worth."""
    points, tangent, ahead, behind = _outline(mask)
    weight = np.abs(tangent) + 1e-6
    length = weight.sum() / 4 + 1
    weight /= weight.sum()
    centre = weight @ points
    x, y = (points - centre).real, (points - centre).imag
    var_x, var_y = weight @ x**2 + 1, weight @ y**2 + 1
    radius = np.sqrt((var_x + var_y) / 2)
    spread_x, spread_y = np.sqrt([var_x + 0.1 * radius**2, var_y + 0.1 * radius**2])
    u, v = x / radius, y / radius
    edges = np.array([x.min(), x.max(), y.min(), y.max()])

    doubled = 2 * np.angle(tangent)  # The two sides of a stroke run the same way.
    coarse, fine = (_angle_bins(doubled, count) * weight[:, None] for count in (8, 16))
    axes = _angle_bins(doubled, 4) * weight[:, None]
    turn = np.angle(ahead * behind.conj())
    bow = 0.5 * turn.clip(-0.5, 0.5) * np.exp(1j * np.angle(tangent))
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2)
    swell = np.log(cover[np.rint(points.imag).astype(int), np.rint(points.real).astype(int)] + 0.02)
    sharpness = np.maximum(-turn - 0.9, 0) ** 2 + 0.002
    tips = _angle_bins(np.angle(behind - ahead), 8) * sharpness[:, None]
    moments = np.array([u * v, u * u - v * v, u * u * u, v * v * v, u * u * v, u * v * v]) @ weight
    elongation = max(spread_x / spread_y, spread_y / spread_x)
    slenderness = elongation * length**2 / (4 * np.pi * cv2.countNonZero(mask))
    form = [
        _pooled(x / spread_x, y / spread_y, coarse, 6, 1.7),
        _pooled(x / spread_x, y / spread_y, fine, 4, 1.4),
        0.5 * _pooled(x / spread_x, y / spread_y, tips, 5, 1.7),
        0.8 * _pooled(u, v, axes, 8, 2.0),
        _averaged(x / spread_x, y / spread_y, axes, [swell - weight @ swell, bow.real, bow.imag]),
        0.15 * moments,
        0.15 * edges / radius,
        [0.1 * np.log(slenderness)],
    ]
    middle = centre - complex(*mask.shape[::-1]) / 2
    corners = edges + np.repeat([middle.real, middle.imag], 2)
    width, height = edges[1::2] - edges[::2] + 4
    placement = [
        np.array([middle.real, middle.imag]) * 3 / FRAME,
        corners * 1.5 / FRAME,
        0.5 * np.log(np.array([radius, spread_x, spread_y, width, height, length]) / FRAME),
        0.5 * np.log([cv2.countNonZero(mask) / length, mask.shape[1] / mask.shape[0]]),
    ]
    return np.concatenate(form + placement).astype(np.float16)


def _outline(mask: Mask) -> tuple[NDArray[np.complex64], ...]:
    """Return smoothed outline points x + iy, their tangents, and chords ahead and behind."""
    loops, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pixels = np.concatenate(loops).astype(np.float32).view(np.complex64).ravel()
    sizes = np.array([len(loop) for loop in loops])
    first, size = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    along = np.arange(len(pixels)) - first

    def step(count: int) -> NDArray[np.intp]:
        return np.asarray(first + (along + count) % size)

    points = sum(share * pixels[step(k - 2)] for k, share in enumerate((1, 4, 6, 4, 1)))
    smooth = np.asarray(points / 16, np.complex64)
    tangent = smooth[step(2)] - smooth[step(-2)]
    return smooth, tangent, smooth[step(5)] - smooth, smooth - smooth[step(-5)]


def _angle_bins(angle: Floats, count: int) -> Floats:
    """Spread (N,) angles over `count` bins round the circle; return (N, count)."""
    offset = angle[:, None] * (count / (2 * np.pi)) - np.arange(count, dtype=np.float32)
    return _bell((offset - count * np.rint(offset / count)) / 0.55)


def _windows(position: Floats, count: int, reach: float) -> Floats:
    """Spread (N,) positions over `count` windows from -reach to reach; return (N, count)."""
    centres = np.linspace(-reach, reach, count, dtype=np.float32)
    offset = position.clip(-1.15 * reach, 1.15 * reach)[:, None] - centres
    return _bell(offset / (0.6 * (centres[1] - centres[0])))


def _bell(deviations: NDArray[Any]) -> Floats:
    # The cap keeps products of three bells clear of denormal floats, which are very slow.
    return np.asarray(np.exp(-0.5 * np.minimum(deviations * deviations, 36)), np.float32)


def _cells(x: Floats, y: Floats, count: int, reach: float) -> Floats:
    """Return (count * count, N): how much each point belongs to each cell of a square grid."""
    cells = _windows(y, count, reach)[:, :, None] * _windows(x, count, reach)[:, None]
    return cells.reshape(len(x), -1).T


def _pooled(x: Floats, y: Floats, votes: Floats, count: int, reach: float) -> Floats:
    """Pool (N, bins) votes on a square grid; return (count * count * bins,) of length 1."""
    sums = (_cells(x, y, count, reach) @ votes).ravel()
    return np.asarray(np.sqrt(sums / sums.sum()), np.float32)


def _averaged(x: Floats, y: Floats, votes: Floats, measures: list[Floats]) -> Floats:
    """Average each (N,) measure by cell and by bin of `votes`; empty cells tend to 0."""
    cells = _cells(x, y, 5, 1.6)
    totals = cells @ votes + 0.01
    return np.concatenate([cells @ (votes * each[:, None]) / totals for each in measures]).ravel()
