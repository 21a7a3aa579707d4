"""Turning a picture by any angle."""

import math

import cv2
import numpy as np

from calliindex.imaging.decode import Pixels


def turned(pixels: Pixels, degrees: float) -> Pixels:
    """Anticlockwise. Quarter turns are exact, and any other gets paper in its new corners."""
    quarters = round(degrees / 90)
    pixels, rest = np.ascontiguousarray(np.rot90(pixels, quarters)), degrees - 90 * quarters
    if not rest:
        return pixels
    size = np.array(pixels.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((0, 0), rest, 1)
    grown = [math.ceil(side) for side in np.abs(matrix[:, :2]) @ size]
    matrix[:, 2] = (np.array(grown) - 1) / 2 - matrix[:, :2] @ ((size - 1) / 2)
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    paper = np.atleast_1d(np.median(edge, axis=0)).tolist()
    return np.asarray(cv2.warpAffine(pixels, matrix, grown, borderValue=paper), np.uint8)
