"""The outline of a character, measured point by point at a standard size."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

Floats = NDArray[np.float32]

RADIUS = 44.0
"""The ink's root-mean-square distance from its centre, in pixels, at the standard size."""
SPACING = 1.5
"""Pixels between outline points."""
LEGS = (2, 4, 8, 16)
"""How many points ahead and behind the outline's course is read."""
REACH = 40
"""Pixels a ray travels before it gives up."""
_MAX_SIDE = 384


@dataclass(frozen=True)
class Outline:
    """N points. Positions and directions are complex, x + iy, with y down."""

    position: NDArray[np.complex64]
    """(N,) from the ink's centre, in units of RADIUS."""
    tangent: NDArray[np.complex64]
    """(N,) of length 1. The ink lies on the side of -i * tangent."""
    ahead: NDArray[np.complex64]
    """(N, legs) chords to later points, over their arc length, turned so that the tangent is 1."""
    behind: NDArray[np.complex64]
    """(N, legs) the same, from earlier points."""
    width: Floats
    """(N,) pixels of ink behind the point, up to REACH."""
    gap: Floats
    """(N,) pixels of paper in front of the point, up to REACH."""
    swell: Floats
    """(N, legs) log of the width at later points over the width at earlier ones."""
    taper: Floats
    """(N,) radians between this edge of the stroke and the opposite one."""


def trace(mask: NDArray[np.uint8]) -> Outline:
    """Measure the outline of a 0/1 mask that holds some ink."""
    image, centre = _standardise(mask)
    contours, _ = cv2.findContours(
        (image > min(0.5, image.max() / 2)).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    shortest = min(12, max(map(len, contours)))
    loops = [_resample(contour[:, 0]) for contour in contours if len(contour) >= shortest]
    points = np.concatenate(loops).astype(np.complex64)
    sizes = np.array([len(loop) for loop in loops])
    first, size = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    along = np.arange(len(points)) - first

    def shifted(steps: tuple[int, ...], sign: int) -> NDArray[np.intp]:
        moved = along[:, None] + sign * np.array(steps)
        return np.asarray(first[:, None] + moved % size[:, None])

    later, earlier = shifted(LEGS, 1), shifted(LEGS, -1)
    tangent = np.exp(1j * np.angle(points[shifted((1,), 1)] - points[shifted((1,), -1)]))
    turn = tangent.conj() / (SPACING * np.array(LEGS, np.float32))
    outward = np.asarray(1j * tangent[:, 0], np.complex64)
    width = _run_length(image, points, -outward)
    opposite = points - outward * width
    slope_x, slope_y = (
        _sample(cv2.Sobel(image, cv2.CV_32F, *axis), opposite[:, None])[:, 0]
        for axis in ((1, 0), (0, 1))
    )
    return Outline(
        position=(points - centre) / RADIUS,
        tangent=tangent[:, 0],
        ahead=(points[later] - points[:, None]) * turn,
        behind=(points[:, None] - points[earlier]) * turn,
        width=width,
        gap=_run_length(1 - image, points + outward, outward),
        swell=np.log(width[later] / width[earlier]),
        taper=np.asarray(np.angle((slope_x + 1j * slope_y) * outward.conj()), np.float32),
    )


def _standardise(mask: NDArray[np.uint8]) -> tuple[Floats, complex]:
    """The ink's coverage from 0 to 1 at the standard size, and its centre."""
    x, y, width, height = cv2.boundingRect(mask)
    ink = mask[y : y + height, x : x + width].astype(np.float32)
    moments = cv2.moments(np.pad(ink, 1))  # OpenCV would take two columns for a polygon.
    # A pixel is a square, whose own second moment is 1/6.
    radius = np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"] + 1 / 6)
    scale = min(RADIUS / radius, _MAX_SIDE / max(width, height))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    image = cv2.resize(ink, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    image = cv2.GaussianBlur(np.pad(image, 6), (0, 0), 0.8)
    moments = cv2.moments(image)
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    return np.asarray(image, np.float32), centre


def _resample(contour: cv2.typing.MatLike) -> NDArray[np.complex128]:
    """A closed pixel chain (n, 2) as smooth points, evenly spaced."""
    loop = gaussian_filter1d(contour.astype(float), 1.2, axis=0, mode="wrap") @ np.array([1, 1j])
    loop = np.append(loop, loop[0])
    arc = np.append(0, np.cumsum(np.abs(np.diff(loop))))
    count = max(3, round(arc[-1] / SPACING))
    return np.asarray(np.interp(np.arange(count) * arc[-1] / count, arc, loop))


def _run_length(
    cover: Floats, start: NDArray[np.complex64], direction: NDArray[np.complex64]
) -> Floats:
    """How far each ray stays on `cover`, to a fraction of a pixel."""
    rays = start[:, None] + direction[:, None] * np.arange(1, REACH, dtype=np.float32)
    seen = _sample(cover, rays)
    return np.asarray(1 + (seen * np.logical_and.accumulate(seen > 0.2, axis=1)).sum(axis=1))


def _sample(image: cv2.typing.MatLike, points: NDArray[np.complex64]) -> Floats:
    """The image between its pixels, at (N, M) points."""
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    seen = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(seen, np.float32)
