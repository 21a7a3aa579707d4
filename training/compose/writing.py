"""Write lines of glyphs, with their ruling, notes and punctuation."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from training.compose.dice import Dice
from training.compose.sheet import Mark, Sheet
from training.compose.stock import PEN, Stock

Layer = NDArray[np.uint8]
Point = tuple[int, int]

_MOST_LINES = 14
_LONGEST_LINE = 22
_REUSED_BELOW = 20  # Pixels. Glyphs this small are too many to make one by one.


def put(layer: Layer, glyph: Layer, centre: Point) -> Mark:
    """Draw what falls on the layer."""
    height, width = glyph.shape
    x, y = centre[0] - width // 2, centre[1] - height // 2
    under = layer[max(0, y) : max(0, y + height), max(0, x) : max(0, x + width)]
    if under.size:
        shown = glyph[max(0, -y) :, max(0, -x) :][: under.shape[0], : under.shape[1]]
        np.maximum(under, shown, out=under)
    return Mark((x, y, width, height), glyph)


def rule(layer: Layer, start: Point, end: Point, width: int = 1, dash: int = 0) -> None:
    pieces = max(1, int(math.dist(start, end) / dash)) if dash else 1
    points = np.linspace(start, end, pieces + 1).astype(int).tolist()
    for head, tail in zip(points[:-1:2], points[1::2], strict=False):
        cv2.line(layer, head, tail, 255, width, cv2.LINE_AA)


def practice_guides(layer: Layer, corners: list[Point], dice: Dice, size: float) -> None:
    """The cross, and perhaps the diagonals, of a copybook's square."""
    middles = [
        ((a[0] + b[0]) // 2, (a[1] + b[1]) // 2)
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True)
    ]
    width, dash = 1 + dice.chance(size / 300), int(size / 16 + 1) * dice.chance(0.4)
    for points in (middles, corners) if dice.chance(0.7) else (middles,):
        rule(layer, points[0], points[2], width, dash)
        rule(layer, points[1], points[3], width, dash)


class Block:
    """One hand's lines in a part of a sheet. `along` runs with a line and `across` between them."""

    def __init__(self, stock: Stock, sheet: Sheet, part: Box, size: float) -> None:
        self._stock, self._dice, self._size = stock, stock.dice, size
        dice, hand = stock.dice, stock.hand()
        self._hand, self._shape = hand, sheet.shape
        self._downwards = dice.chance({PEN: 0.25, "print": 0.6}.get(hand.style, 0.88))
        self._in_grid = dice.chance(0.75 if hand.freedom < 0.05 else 0.12)
        close = dice.uniform(-0.06, 0.3) if dice.chance(0.8) else dice.uniform(0.3, 0.8)
        self._gap = dice.uniform(0.04, 0.5) if self._in_grid else close
        spare = dice.uniform(0, 0.35) if dice.chance(0.6) else dice.uniform(0.35, 1)
        self._leading = size * (1.03 + hand.freedom + spare)
        self._has_notes = size > 28 and dice.chance(0.13)
        self._ruling = dice.randrange(4) * dice.chance(0.45)
        self._joined = hand.style == "cursive" and dice.chance(0.6)
        self._turn = dice.gauss(0, 0.11 if dice.chance(0.17) else 0.012)
        few = range(12) if size < _REUSED_BELOW else ()
        self._reused = [stock.glyph(hand, size, self._turn) for _ in few]
        self.ink, self.rules = sheet.layer(), sheet.layer()
        self.marks: list[Mark] = []
        self._fill(part)

    def _fill(self, part: Box) -> None:
        dice, size = self._dice, self._size
        first, last = self._span(part, int(self._downwards))
        edge, end = self._span(part, int(not self._downwards))
        last = min(last, first + _LONGEST_LINE * size)
        for _ in range(_MOST_LINES):
            if edge + (self._leading + size) / 2 > end:
                break
            for side in (edge, edge + self._leading) if self._ruling else ():
                rule(self.rules, self._at(first, side), self._at(last, side), 1 + (size > 50))
            start = first + (0 if self._in_grid else dice.uniform(0, 0.4) * size)
            self._line(start, last if dice.chance(0.8) else dice.uniform(first, last), edge)
            edge += self._leading

    def _span(self, part: Box, axis: int) -> tuple[float, float]:
        """Writing runs off the sheet's own edges, as it does in a tile of a larger page."""
        low, high = part[axis], part[axis] + part[axis + 2]
        before = self._dice.uniform(0, self._size) * (low == 0)
        return low - before, high + 0.7 * self._size * (high == self._shape[1 - axis])

    def _line(self, along: float, stop: float, edge: float) -> None:
        dice, size, middle = self._dice, self._size, edge + self._leading / 2
        tail = None
        while along + 0.8 * size < stop:
            if self._has_notes and dice.chance(0.4):
                for side in (-0.26, 0.26):
                    note = self._stock.glyph(self._hand, 0.48 * size, self._turn)
                    self._write(note, along + 0.3 * size, middle + side * size)
                along += 0.56 * size
            elif dice.chance(0.01 if self._downwards else 0.07):
                dot = self._at(along + 0.2 * size, middle + 0.3 * size)
                cv2.circle(self.ink, dot, max(1, int(0.07 * size)), 255, dice.choice((-1, 1)))
                along += 0.6 * size
            else:
                step, tail = self._character(along, middle, tail)
                if self._in_grid and self._ruling > 1:
                    self._square(along - self._gap * size / 2, step, edge)
                along += step

    def _character(self, along: float, middle: float, tail: Point | None) -> tuple[float, Point]:
        """Return the step to the next character, and where the brush left this one."""
        dice, size = self._dice, self._size
        if self._reused:
            glyph = dice.choice(self._reused)
        else:
            glyph = self._stock.glyph(self._hand, size, self._turn)
        extent = size if self._in_grid else max(glyph.shape[not self._downwards], 0.4 * size)
        along += extent / 2 + dice.gauss(0, 0.015 * size)
        middle += dice.gauss(0, (0.015 + 0.4 * self._hand.freedom) * size)
        if dice.chance(0.97):
            self._write(glyph, along, middle)
            if self._joined and tail and dice.chance(0.5):
                head = self._at(along - 0.35 * extent, middle + dice.gauss(0, 0.15 * size))
                rule(self.ink, tail, head, max(1, int(size * dice.uniform(0.015, 0.05))))
        step = extent + size * (self._gap + (0 if self._in_grid else dice.gauss(0, 0.05)))
        return step, self._at(along + 0.35 * extent, middle + dice.gauss(0, 0.15 * size))

    def _square(self, along: float, step: float, edge: float) -> None:
        offsets = ((0, 0), (0, self._leading), (step, self._leading), (step, 0))
        corners = [self._at(along + down, edge + over) for down, over in offsets]
        rule(self.rules, corners[0], corners[1])
        if self._ruling == 3 and self._size > 35:
            practice_guides(self.rules, corners, self._dice, self._size)

    def _write(self, glyph: Layer, along: float, across: float) -> None:
        self.marks.append(put(self.ink, glyph, self._at(along, across)))

    def _at(self, along: float, across: float) -> Point:
        middle = complex(self._shape[1], self._shape[0]) / 2
        point = complex(across, along) if self._downwards else complex(along, across)
        point = (point - middle) * complex(math.cos(self._turn), math.sin(self._turn)) + middle
        return int(point.real), int(point.imag)
