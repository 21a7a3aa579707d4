"""A sheet being composed, and the colours of its paper and ink."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from training.compose.dice import Dice, Field
from training.compose.stock import Stock

_PAPER_TINT = np.array([0, 0.15, 0.5], np.float32)
_GOLD = (205, 190, 0)
_COLOURED_INKS = ((25, 45, 170), (20, 30, 90), (200, 45, 40), (110, 65, 40))


@dataclass(frozen=True)
class Mark:
    box: Box
    ink: NDArray[np.uint8] | None = None
    """The size of the box."""
    is_stamp: bool = False


@dataclass
class Sheet:
    planes: NDArray[np.float32]
    """(3, height, width) in 0..255."""
    ink: Field
    """The colour of its writing."""
    is_dark: bool
    marks: list[Mark] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes.shape[1], self.planes.shape[2]

    def paint(self, cover: NDArray[np.floating], colour: Field) -> None:
        self.planes += (colour[:, None, None] - self.planes) * cover.clip(0, 1)

    def layer(self) -> NDArray[np.uint8]:
        return np.zeros(self.shape, np.uint8)


def blank(stock: Stock, height: int, width: int, dark_share: float = 0.3) -> Sheet:
    dice = stock.dice
    is_dark = dice.chance(dark_share)
    light, deep = _light_and_deep(dice)
    ground, ink = (deep, light) if is_dark else (light, deep)
    sheet = Sheet(np.empty((3, height, width), np.float32), ink, is_dark)
    sheet.planes[:] = ground[:, None, None]
    contrast = float(np.abs(light - deep).max())
    if dice.chance(0.12):
        picture = stock.picture(height, width)
        sheet.planes += (picture - picture.mean()) * (dice.uniform(0.1, 0.35) * contrast / 200)
    if dice.chance(0.6):  # Stains and foxing.
        stains = dice.noise(sheet.shape, 3) * dice.noise(sheet.shape, 3, 4)
        sheet.paint(stains * (dice.uniform(0, 0.09) * contrast / 200), dice.colour(0, 200))
    return sheet


def red(dice: Dice) -> Field:
    return np.array([dice.uniform(150, 240), dice.uniform(20, 95), dice.uniform(20, 85)], "f4")


def as_cover(layer: NDArray[np.uint8]) -> Field:
    return layer * np.float32(1 / 255)


def _light_and_deep(dice: Dice) -> tuple[Field, Field]:
    if dice.chance(0.13):
        return np.full(3, 255, np.float32), np.zeros(3, np.float32)
    light = dice.uniform(115, 255) * (1 - dice.random() ** 1.5 * _PAPER_TINT) + dice.colour(-8, 8)
    deep = dice.uniform(0, 60) + dice.colour(-16, 16)
    if dice.chance(0.12):
        light = np.full(3, 255, np.float32)
    elif dice.chance(0.1):  # Dyed paper, or gold.
        light = dice.colour(90, 255) if dice.chance(0.6) else dice.colour(0, 50) + _GOLD
    elif dice.chance(0.22):  # Faded ink, pencil, or a grey rubbing.
        deep += (light - deep) * dice.uniform(0.3, 0.65)
    if light.min() > 150 and dice.chance(0.1):
        deep = dice.colour(-20, 20) + dice.choice(_COLOURED_INKS)
    return light.clip(0, 255).astype(np.float32), deep.clip(0, 255).astype(np.float32)
