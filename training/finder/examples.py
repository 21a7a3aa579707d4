"""Pictures for the finder: parts of pages, and glances at whole pictures of a few characters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calliindex.containers import Box, around
from calliindex.networks.finder import GLANCE, padded
from calliindex.networks.resize import resized
from training.compose import ageing, scenes
from training.compose.scenes import Scene
from training.compose.sheet import Sheet
from training.compose.stock import Stock

SIDE = 320

_SIZES = ((0.86, 13, 120), (0.07, 5, 13), (0.07, 130, 300))
_GLANCED_SIDE = 256
_GLANCED_SIZES = ((1.0, 30, 110),)


class Examples:
    def __init__(self, stock: Stock, pages: Sequence[Scene], crops: Sequence[Scene]) -> None:
        """`pages` and `crops` of one character are real, and may be empty."""
        self._stock, self._dice, self._pages, self._crops = stock, stock.dice, pages, crops

    def page(self) -> Scene:
        dice = self._dice
        if dice.chance(0.12):
            return scenes.nothing(self._stock, SIDE, SIDE, pictures=0.8)
        if self._pages and dice.chance(0.07):
            return self._part_of(dice.choice(self._pages))
        return self._turned(scenes.page(self._stock, SIDE, _SIZES))

    def glance(self) -> Scene:
        dice = self._dice
        if dice.chance(0.1):
            scene = scenes.nothing(self._stock, dice.randint(50, 130), dice.randint(50, 130), 0.8)
        elif dice.chance(0.4):
            scene = self._few()
        elif self._crops and dice.chance(0.4):
            scene = dice.choice(self._crops)
        else:
            scene = scenes.single(self._stock)
        height, width = scene.pixels.shape[:2]
        scene = _cut(scene, (0, 0, width, height), GLANCE)
        return replace(scene, pixels=padded(scene.pixels, GLANCE))

    def _few(self) -> Scene:
        """Two to six neighbours, cut from a page."""
        dice, scene = self._dice, scenes.page(self._stock, _GLANCED_SIDE, _GLANCED_SIZES)
        boxes = np.array([mark.box for mark in scene.marks if not mark.is_stamp]).reshape(-1, 4)
        boxes = boxes[((boxes[:, :2] >= 0) & (boxes[:, :2] + boxes[:, 2:] < _GLANCED_SIDE)).all(1)]
        if not len(boxes):
            return scene
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        distances = np.abs(centres - centres[dice.randrange(len(boxes))]).max(axis=1)
        x, y, w, h = around(
            boxes[np.argsort(distances)[: dice.choice((2, 2, 2, 3, 4, 6))]].tolist()
        )
        margin = dice.randint(0, 10)
        left, top = max(0, x - margin), max(0, y - margin)
        right, bottom = (min(_GLANCED_SIDE, end + margin) for end in (x + w, y + h))
        return _cut(scene, (left, top, right - left, bottom - top), GLANCE)

    def _part_of(self, page: Scene) -> Scene:
        dice, (height, width) = self._dice, page.pixels.shape[:2]
        side = int(min(height, width) * dice.uniform(0.25, 0.8))
        corner = dice.randint(0, width - side), dice.randint(0, height - side)
        part = _cut(page, (*corner, side, side), SIDE)
        planes = part.pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        return replace(part, pixels=ageing.photographed(Sheet(planes, dice.colour(), False), dice))

    def _turned(self, scene: Scene) -> Scene:
        for _ in range(self._dice.randint(1, 3) * self._dice.chance(0.1)):
            marks = [
                replace(mark, box=(y, SIDE - x - w, h, w))
                for mark in scene.marks
                for x, y, w, h in [mark.box]
            ]
            scene = Scene(np.rot90(scene.pixels), marks)
        return scene


def _cut(scene: Scene, window: Box, longer_side: int) -> Scene:
    left, top, width, height = window
    scale = longer_side / max(width, height)
    part = scene.pixels[top : top + height, left : left + width]
    marks = []
    for mark in scene.marks:
        x, y, w, h = (round(float(v) * scale) for v in np.subtract(mark.box, (left, top, 0, 0)))
        if 0 <= x + w / 2 < width * scale and 0 <= y + h / 2 < height * scale:
            marks.append(replace(mark, box=(x, y, max(1, w), max(1, h))))
    return Scene(resized(part, max(1, round(width * scale)), max(1, round(height * scale))), marks)
