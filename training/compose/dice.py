"""The randomness of composing."""

import math
import random

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]
"""(height, width)."""

LARGEST_SHEET = 768
GRAINS = (0.6, 1.2, 2.5, 7, 35)
"""In pixels, from sensor noise to uneven light."""


class Dice(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        white = np.random.default_rng(seed).standard_normal((2 * LARGEST_SHEET,) * 2, np.float32)
        blurred = [cv2.GaussianBlur(white, (0, 0), grain) for grain in GRAINS]
        self._noises = [np.asarray(noise / noise.std(), np.float32) for noise in blurred]

    def chance(self, share: float) -> bool:
        return self.random() < share

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def colour(self, low: float = 0, high: float = 255) -> Field:
        return np.array([self.uniform(low, high) for _ in range(3)], np.float32)

    def noise(self, shape: tuple[int, ...], *grains: int) -> Field:
        """Unit noise with one of these of the GRAINS."""
        y, x = self.randrange(LARGEST_SHEET), self.randrange(LARGEST_SHEET)
        return self._noises[self.choice(grains)][y : y + shape[0], x : x + shape[1]]
