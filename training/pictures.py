"""Real pictures that hold no Chinese writing."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from calliindex.imaging.decode import Pixels

_EVERY = 6


def rgb(path: Path) -> Pixels:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), np.uint8)


def listed(folders: Iterable[Path], set_aside: bool = False) -> list[Path]:
    """Those to train on, or the sixth of each folder that is set aside for choosing."""
    return [
        path
        for folder in folders
        for number, path in enumerate(sorted(folder.rglob("*.jpg")))
        if (number % _EVERY == 0) == set_aside
    ]
