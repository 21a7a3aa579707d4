"""What pictures are composed of: glyphs by hand, and real pictures without Chinese writing."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.benchmarks.sheets import SIDE, Sheets
from calliindex.imaging.decode import Pixels
from training.compose.dice import Dice

PEN = ""
_STYLE_SHARES = {
    "seal": 0.14,
    "clerical": 0.13,
    "standard": 0.16,
    "semi-cursive": 0.17,
    "cursive": 0.17,
    "print": 0.07,
    PEN: 0.16,
}
SIMPLE = "一一一一一一一二二三三十人八之小上下川心"
"""Text is full of these, and they are the ones most like rules and specks."""
_SIMPLE_SHARE = 0.14
_FREEDOM = {"cursive": 0.2, "semi-cursive": 0.13, PEN: 0.1, "print": 0.0}


@dataclass(frozen=True)
class Hand:
    style: str
    glyphs: Sequence[int]
    freedom: float
    """How much size and place vary."""
    squash: float
    weight: int
    """Pixels added to each side of a stroke."""


def _ruler_straight(dice: Dice) -> NDArray[np.uint8]:
    """One to three level strokes of even width, as a pen writes the first numerals."""
    ink, width, count = np.zeros((SIDE, SIDE), np.uint8), int(dice.scale(2, 14)), dice.randint(1, 3)
    for number, y in enumerate(np.linspace(98, dice.randint(25, 60), count, dtype=int).tolist()):
        reach, rise = dice.randint(28, 48) if number else 54, round(dice.gauss(1, 2))
        cv2.line(ink, (64 - reach, y + rise), (64 + reach, y - rise), 255, width, cv2.LINE_AA)
    return ink


def _ridges(ink: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The middles of the strokes, so that thinning leaves hairlines and no gaps."""
    depth = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    return np.asarray(ink * (depth >= cv2.dilate(depth, np.ones((3, 3))) - 0.7), np.uint8)


class Stock:
    def __init__(self, sheets: Sheets, pictures: Sequence[Pixels], seed: int) -> None:
        self.dice, self._sheets, self._pictures = Dice(seed), sheets, pictures
        by_hand = defaultdict(list)
        labels = zip(*(c.tolist() for c in (sheets.style, sheets.source, sheets.hand)), strict=True)
        for number, (label, split) in enumerate(zip(labels, sheets.split.tolist(), strict=True)):
            if split == "train":
                by_hand[label].append(number)
        characters = np.where(sheets.split == "train", sheets.character, "")
        self._simple = [at for one in SIMPLE for at in np.flatnonzero(characters == one).tolist()]
        self._hands: dict[str, list[list[int]]] = defaultdict(list)
        for (style, *_), glyphs in by_hand.items():
            self._hands[style] += [glyphs] * math.ceil(len(glyphs) ** 0.5 / 3)

    def hand(self, style: str | None = None) -> Hand:
        dice = self.dice
        if style is None:
            style = dice.choices(list(_STYLE_SHARES), list(_STYLE_SHARES.values()))[0]
        return Hand(
            style,
            dice.choice(self._hands[style]),
            _FREEDOM.get(style, 0.04) * dice.uniform(0.4, 1.3),
            math.exp(dice.gauss(0, 0.11)),
            dice.choices((-2, -1, 0, 1, 2), (0.15, 0.17, 0.48, 0.15, 0.05))[0],
        )

    def glyph(self, hand: Hand, size: float, turn: float = 0.0) -> NDArray[np.uint8]:
        """One of the hand's glyphs, cropped to its ink and at most about `size` across."""
        is_simple = len(hand.glyphs) > 1 and self._simple and self.dice.chance(_SIMPLE_SHARE)
        ink = self._sheets.inks(self.dice.choice(self._simple if is_simple else hand.glyphs))
        if is_simple and self.dice.chance(0.55):
            ink = _ruler_straight(self.dice)
        if hand.weight:
            change = cv2.dilate if hand.weight > 0 else cv2.erode
            changed = change(ink, np.ones((3, 3), np.uint8), iterations=abs(hand.weight))
            ink = np.asarray(changed, np.uint8) | _ridges(ink)
        if abs(turn) > 0.03:
            rotation = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), -math.degrees(turn), 0.88)
            ink = np.asarray(cv2.warpAffine(ink, rotation, (SIDE, SIDE)), np.uint8)
        x, y, w, h = cv2.boundingRect(ink)
        if min(w, h) < 2:
            return self.glyph(self.hand(hand.style), size, turn)
        # Glyphs are all stored at one size, but people write simple characters smaller.
        edges = np.count_nonzero(np.diff(ink[::4])) + np.count_nonzero(np.diff(ink[:, ::4], axis=0))
        scale = size / max(w, h) * min(max(0.62 + edges / 800, 0.7), 1)
        scale *= math.exp(self.dice.gauss(0, hand.freedom + 0.02))
        width, height = w * scale * min(1, 1 / hand.squash), h * scale * min(1, hand.squash)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        sides = max(2, int(width)), max(2, int(height))
        return np.asarray(
            cv2.resize(ink[y : y + h, x : x + w], sides, interpolation=method), np.uint8
        )

    def picture(self, height: int, width: int) -> NDArray[np.float32]:
        """(3, height, width): any part of a real picture."""
        dice = self.dice
        picture = dice.choice(self._pictures)
        fits = min(picture.shape[0] / height, picture.shape[1] / width) * dice.scale(0.2, 1)
        tall, wide = max(1, int(height * fits)), max(1, int(width * fits))
        y, x = dice.randint(0, len(picture) - tall), dice.randint(0, picture.shape[1] - wide)
        method = cv2.INTER_AREA if fits > 1.5 else cv2.INTER_LINEAR
        part = cv2.resize(picture[y : y + tall, x : x + wide], (width, height), None, 0, 0, method)
        return part.transpose(2, 0, 1).astype(np.float32, order="C")
