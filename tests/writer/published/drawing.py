"""Shapes and hands whose right answers are known."""

import cv2
import numpy as np

GLYPHS = {
    "十": [(20, 80, 140, 80), (80, 20, 80, 140)],
    "口": [(20, 20, 140, 20), (140, 20, 140, 140), (20, 140, 140, 140), (20, 20, 20, 140)],
    "三": [(30, 20, 130, 20), (45, 80, 115, 80), (20, 140, 140, 140)],
    "工": [(35, 20, 125, 20), (80, 20, 80, 140), (20, 140, 140, 140)],
    "乂": [(20, 20, 140, 140), (140, 20, 20, 140)],
    "卜": [(60, 20, 60, 140), (60, 60, 130, 100)],
}


def draw(lines, side=160, pen=7):
    """0/1 ink of lines given in a 160 px frame."""
    mask = np.zeros((side, side), np.uint8)
    for line in np.rint(np.array(lines) * side / 160).astype(int):
        cv2.line(mask, line[:2], line[2:], 1, max(1, round(pen * side / 160)))
    return mask


def written(hand, character, sample):
    """A grey picture. Hands 0 to 5 each have their own slant, proportions, size and pen."""
    slant = (-0.3, 0.3, 0.0, -0.15, 0.15, 0.4)[hand]
    width, height = ((0.6, 0.9), (0.9, 0.55), (0.5, 0.5), (0.95, 0.75), (0.7, 1), (0.6, 0.7))[hand]
    points = (np.reshape(GLYPHS[character], (-1, 2)) - 80) * (width, height)
    points[:, 0] += slant * points[:, 1]
    points += np.random.default_rng([hand, ord(character), sample]).normal(80, 1.2, points.shape)
    return 255 - 255 * draw(points.reshape(-1, 4), 96, pen=4 + hand)
