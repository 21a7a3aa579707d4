"""Views of composed characters, each with the ink that is its own."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from calliindex.networks.ink import SIDE, View, view
from training.compose import scenes
from training.compose.dice import Dice
from training.compose.scenes import Scene
from training.compose.sheet import Mark
from training.compose.stock import Stock
from training.compose.writing import put

_PAGE_SIDE = 256
_SIZES = ((0.25, 16, 35), (0.75, 35, 120))
_VIEWS_OF_A_PAGE = 5


class Example(NamedTuple):
    pixels: NDArray[np.uint8]
    hint: NDArray[np.float32]
    ink: NDArray[np.uint8]

    def varied(self, dice: Dice) -> "Example":
        """The same, perhaps mirrored, turned or in negative."""
        pixels, corners, ink = self.pixels, self.hint.reshape(2, 2).copy(), self.ink
        if dice.chance(0.3):
            pixels, corners, ink = pixels.swapaxes(0, 1), corners[:, ::-1], ink.T
        if dice.chance(0.4):
            pixels, ink = pixels[:, ::-1], ink[:, ::-1]
            corners[:, 0] = 1 - corners[::-1, 0]
        return Example(255 - pixels if dice.chance(0.12) else pixels, corners.ravel(), ink)


def examples(stock: Stock) -> Iterator[Example]:
    dice = stock.dice
    while True:
        if dice.chance(0.09):
            scene = scenes.nothing(stock, dice.randint(20, 160), dice.randint(20, 160), 0.15)
            yield _example(view(scene.pixels, _whole(scene)), None)
        elif dice.chance(0.72):
            scene = scenes.single(stock)
            own = scene.marks[0]
            yield _example(view(scene.pixels, _whole(scene)), own)
            if dice.chance(0.35):
                yield _boxed(scene, own, dice)
        else:
            scene = scenes.page(stock, _PAGE_SIDE, _SIZES, dark_share=0.4)
            marks = [mark for mark in scene.marks if not mark.is_stamp and _is_whole(mark.box)]
            for mark in dice.sample(marks, min(len(marks), _VIEWS_OF_A_PAGE)):
                yield _boxed(scene, mark, dice)


def _whole(scene: Scene) -> Box:
    return 0, 0, scene.pixels.shape[1], scene.pixels.shape[0]


def _is_whole(box: Box) -> bool:
    x, y, w, h = box
    return min(x, y) >= 0 and max(x + w, y + h) <= _PAGE_SIDE and max(w, h) >= 12


def _boxed(scene: Scene, mark: Mark, dice: Dice) -> Example:
    """With a box as the finder draws it or, more loosely, a person."""
    (x, y, w, h), (_, _, width, height) = mark.box, _whole(scene)
    slack = dice.choice((0.0, 0.0, 0.08))
    left, top, right, bottom = (round(max(w, h) * dice.gauss(slack, 0.03)) for _ in range(4))
    x0, y0 = max(0, min(x - left, x + w // 3)), max(0, min(y - top, y + h // 3))
    x1, y1 = min(width, max(x + w + right, x0 + 2)), min(height, max(y + h + bottom, y0 + 2))
    return _example(view(scene.pixels, (x0, y0, x1 - x0, y1 - y0)), mark)


def _example(seen: View, mark: Mark | None) -> Example:
    left, top, width, height = seen.window
    ink = np.zeros((height, width), np.uint8)
    if mark and mark.ink is not None:
        x, y, w, h = mark.box
        put(ink, mark.ink, (x - left + w // 2, y - top + h // 2))
    sized = cv2.resize(ink, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)
    # A stroke thinner than a pixel is pale, but is a stroke all the same.
    level = 0.48 * np.percentile(ink[ink > 25], 75) if (ink > 25).any() else 255
    sharp = cv2.addWeighted(sized, 384 / level, sized, 0, 128 - 384)
    return Example(seen.pixels, np.array(seen.hint, np.float32), np.asarray(sharp, np.uint8))
