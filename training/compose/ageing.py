"""What time, stone and a camera do to a sheet."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.decode import Pixels
from training.compose.dice import Dice, Field
from training.compose.sheet import Sheet, as_cover


def worn(layer: NDArray[np.uint8], dice: Dice) -> Field:
    """Ink that is uneven, and sometimes dry or pitted."""
    if dice.chance(0.2):
        return as_cover(layer)
    strength = dice.uniform(0.7, 1.1) + dice.uniform(0, 0.17) * dice.noise(layer.shape, 2, 3, 3, 4)
    if dice.chance(0.3):
        pits = dice.noise(layer.shape, 0, 1) + 0.6 * dice.noise(layer.shape, 3)
        strength *= 1 - dice.uniform(0.4, 1) * (pits - dice.uniform(0.5, 2)).clip(0, 1)
    return np.asarray(as_cover(layer) * strength.clip(0.25, 1))


def damage(sheet: Sheet, dice: Dice) -> None:
    """Stone noise, chips, cracks and losses, in the colour of the writing."""
    shape = sheet.shape
    grain = dice.noise(shape, 0, 0, 1) + dice.uniform(0, 0.8) * dice.noise(shape, 3, 4)
    marks = (grain - dice.uniform(1.2, 3)).clip(0, 1) * dice.uniform(0.3, 1.5)
    if dice.chance(0.45):  # The mottle of a lightly inked rubbing.
        mottle = dice.noise(shape, 0, 1) + dice.noise(shape, 2, 3) + dice.uniform(0, 1.5)
        marks += (mottle * dice.uniform(0.03, 0.13)).clip(0, 0.5)
    if dice.chance(0.4):
        chips = dice.noise(shape, 1, 2) + 0.4 * dice.noise(shape, 0) + 0.5 * dice.noise(shape, 3)
        marks += chips > dice.uniform(2.6, 3.6)
    if dice.chance(0.5):  # Clusters of specks, about as large as small writing.
        specks = (dice.noise(shape, 0, 1) - dice.uniform(0, 1.2)).clip(0, dice.uniform(0.15, 0.7))
        marks += specks * (dice.noise(shape, 3) > dice.uniform(1, 2.2))
    if dice.chance(0.3):
        marks += _cracks(sheet, dice) * (dice.noise(shape, 1) > -0.8)
    sheet.paint(marks, sheet.ink)


def photographed(sheet: Sheet, dice: Dice) -> Pixels:
    planes = sheet.planes
    if dice.chance(0.85):
        light = dice.uniform(0.8, 1.1) + dice.uniform(0, 0.06) * dice.noise(sheet.shape, 4)
        light += dice.uniform(0, 0.04) * dice.noise(sheet.shape, 0, 1)
        planes = planes * (light * _shade(sheet.shape, dice) if dice.chance(0.25) else light)
    pixels = cv2.merge(list(planes.clip(0, 255).astype(np.uint8)))
    if dice.chance(0.45):
        pixels = cv2.GaussianBlur(pixels, (0, 0), dice.uniform(0.4, 1.1))
    if dice.chance(0.17):
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if dice.chance(0.35):
        _, saved = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, dice.randint(20, 85)))
        return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR), np.uint8)
    return np.asarray(pixels, np.uint8)


def _shade(shape: tuple[int, int], dice: Dice) -> Field:
    """A phone's shadow, or light that falls off."""
    y, x = (np.linspace(-0.5, 0.5, side, dtype=np.float32) for side in shape)
    slope = dice.gauss(0, 1) * y[:, None] + dice.gauss(0, 1) * x + dice.uniform(-0.3, 0.3)
    shadow = (0.5 + slope * dice.scale(0.7, 10)).clip(0, 1)
    return np.asarray(1 - dice.uniform(0.15, 0.55) * shadow, np.float32)


def _cracks(sheet: Sheet, dice: Dice) -> NDArray[np.uint8]:
    layer = sheet.layer()
    for _ in range(dice.randint(1, 3)):
        start = [dice.uniform(0, side) for side in sheet.shape[::-1]]
        drift = dice.gauss(0, 9), dice.gauss(0, 9)
        steps = [[dice.gauss(way, 5) for way in drift] for _ in range(dice.randint(3, 30))]
        path = np.cumsum([start, *steps], axis=0).astype(np.int32)
        cv2.polylines(layer, [path], False, 1, dice.choice((1, 1, 1, 2, 2, 3, 7)))
    return layer
