"""Whole pictures: a page, and a crop of one character."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from calliindex.containers import Box
from calliindex.imaging.decode import Pixels
from training.compose import ageing, clutter
from training.compose.dice import LARGEST_SHEET, Dice
from training.compose.sheet import Mark, Sheet, as_cover, blank, red
from training.compose.stock import Hand, Stock
from training.compose.writing import Block, Layer, practice_guides, put, rule

Sizes = tuple[tuple[float, float, float], ...]
"""Ranges of character sizes in pixels: (share, smallest, largest)."""


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    marks: list[Mark]


def page(stock: Stock, side: int, sizes: Sizes, dark_share: float = 0.3) -> Scene:
    dice, sheet = stock.dice, blank(stock, side, side, dark_share)

    def block(part: Box) -> Block:
        _, smallest, largest = dice.choices(sizes, [share for share, *_ in sizes])[0]
        return Block(stock, sheet, part, dice.scale(smallest, largest))

    is_blank = dice.chance(0.08)
    if dice.chance(0.5 if is_blank else 0.12):
        _show_through(sheet, block((0, 0, side, side)).ink, dice)
    for part in [] if is_blank else _parts(side, dice):
        if dice.chance(0.12):
            clutter.fill_without_writing(sheet, stock, part)
        elif dice.chance(0.95):
            written = block(part)
            _paint_rules(sheet, written.rules, dice)
            sheet.paint(
                ageing.worn(written.ink, dice), red(dice) if dice.chance(0.04) else sheet.ink
            )
            sheet.marks += written.marks
    if dice.chance(0.7 if sheet.is_dark else 0.2):
        ageing.damage(sheet, dice)
    for _ in range(dice.randint(1, 4) * dice.chance(0.35)):
        clutter.stamp(sheet, stock, int(dice.scale(14, 125)))
    if dice.chance(0.3):
        clutter.mount(sheet, stock, 30)
    return Scene(ageing.photographed(sheet, dice), sheet.marks)


def single(stock: Stock, hand: Hand | None = None) -> Scene:
    """One character, cropped tightly or loosely. It is the first mark."""
    dice, hand = stock.dice, hand or stock.hand()
    looseness = dice.choices((0.0, 0.2, 0.6, 2.0, 8.0), (0.28, 0.44, 0.19, 0.06, 0.03))[0]
    glyph = stock.glyph(hand, dice.scale(28, 170 / (1 + looseness / 2)), dice.gauss(0, 0.03))
    (height, width), size = glyph.shape, max(glyph.shape)
    squared = dice.chance(0.4 * (looseness > 0))
    before = [int((size - side) * dice.triangular()) for side in (width, height)]
    spare = [squared * n for n in (*before, size - width - before[0], size - height - before[1])]
    left, top, right, bottom = (
        min(extra + int(size * looseness * dice.uniform(0.15, 1)), LARGEST_SHEET // 4)
        for extra in spare
    )
    sheet = blank(stock, top + height + bottom, left + width + right, dark_share=0.4)
    ink = sheet.layer()
    sheet.marks.append(put(ink, glyph, (left + width // 2, top + height // 2)))
    if dice.chance(0.06):
        _show_through(sheet, np.roll(ink, dice.randint(0, size), (0, 1)), dice)
    if dice.chance(0.22):
        _paint_rules(sheet, _guides(sheet, size, dice), dice)
    is_mounted = looseness > 0 and dice.chance(0.3)
    for _ in range(dice.randint(1, 3) * dice.chance(0.3 * (not is_mounted))):
        _intrude(ink, sheet.marks[0].box, stock, hand)
    if dice.chance(0.08):
        _caption(ink, sheet.marks[0].box, stock)
    sheet.paint(ageing.worn(ink, dice), sheet.ink)
    if dice.chance(0.55 if sheet.is_dark else 0.15):
        ageing.damage(sheet, dice)
    if is_mounted:
        clutter.mount(sheet, stock, int(size * looseness * 0.7))
    if dice.chance(0.12) and np.ptp(sheet.ink) < 50 and not sheet.is_dark:
        clutter.correction(sheet, dice)
    if dice.chance(0.1):
        clutter.stamp(sheet, stock, int(size * dice.uniform(0.3, 1.1)) + 2)
    return _bordered(Scene(ageing.photographed(sheet, dice), sheet.marks), dice)


def nothing(stock: Stock, height: int, width: int, pictures: float) -> Scene:
    """Bare paper or stone, or with that chance a real picture."""
    dice, sheet = stock.dice, blank(stock, height, width)
    if dice.chance(pictures):
        sheet.planes = stock.picture(height, width)
    else:
        if dice.chance(0.25):
            _paint_rules(sheet, _guides(sheet, height, dice), dice)
        if dice.chance(0.5):
            ageing.damage(sheet, dice)
        if dice.chance(0.25):
            clutter.mount(sheet, stock, height // 4)
        if dice.chance(0.3):
            _blot(sheet, dice)
    return Scene(ageing.photographed(sheet, dice), [])


def _bordered(scene: Scene, dice: Dice) -> Scene:
    """Perhaps within a plain border or two, which may leave some sides bare."""
    for _ in range(dice.choice((1, 1, 2)) * dice.chance(0.16)):
        even = 1 + max(scene.pixels.shape) * dice.scale(0.02, 0.35)
        widths = (
            [even] * 4 if dice.chance(0.6) else [even * dice.choice((0, 0.5, 1)) for _ in "tblr"]
        )
        top, bottom, left, right = map(int, widths)
        colour = dice.choice((dice.colour(0, 20), dice.colour(240, 255), dice.colour())).tolist()
        pixels = cv2.copyMakeBorder(
            scene.pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour
        )
        marks = [replace(m, box=(m.box[0] + left, m.box[1] + top, *m.box[2:])) for m in scene.marks]
        scene = Scene(np.asarray(pixels, np.uint8), marks)
    return scene


def _blot(sheet: Sheet, dice: Dice) -> None:
    layer, (height, width) = sheet.layer(), sheet.shape
    axes = [int(min(height, width) * dice.scale(0.02, 0.25) + 1)] * 2
    axes[1] = int(axes[1] * dice.uniform(0.7, 1.4))
    centre = dice.randrange(width), dice.randrange(height)
    cv2.ellipse(layer, centre, axes, dice.uniform(0, 180), 0, 360, 255, cv2.FILLED)
    soft = cv2.GaussianBlur(layer, (0, 0), axes[0] * dice.scale(0.05, 1))
    sheet.paint(as_cover(np.asarray(soft, np.uint8)), sheet.ink)


def _parts(side: int, dice: Dice) -> list[Box]:
    left, top, right, bottom = (dice.randrange(side // 3) * dice.chance(0.45) for _ in range(4))
    width, height = side - left - right, side - top - bottom
    if dice.chance(0.55):
        return [(left, top, width, height)]
    gap, share = dice.randint(4, side // 16), dice.uniform(0.2, 0.8)
    if dice.chance(0.7):
        cut = int((width - gap) * share)
        return [(left, top, cut, height), (left + cut + gap, top, width - cut - gap, height)]
    cut = int((height - gap) * share)
    return [(left, top, width, cut), (left, top + cut + gap, width, height - cut - gap)]


def _show_through(sheet: Sheet, other_side: Layer, dice: Dice) -> None:
    ghost = cv2.GaussianBlur(as_cover(other_side)[:, ::-1], (0, 0), dice.uniform(0.5, 2))
    sheet.paint(np.asarray(ghost * dice.uniform(0.05, 0.2), np.float32), sheet.ink)


def _paint_rules(sheet: Sheet, rules: Layer, dice: Dice) -> None:
    if rules.any():
        colour = sheet.ink if dice.chance(0.5) else red(dice)
        sheet.paint(as_cover(rules) * dice.uniform(0.3, 1.5), colour)


def _guides(sheet: Sheet, size: int, dice: Dice) -> Layer:
    """A copybook's square, or a few straight rules."""
    layer, (height, width) = sheet.layer(), sheet.shape
    if dice.chance(0.5):
        practice_guides(layer, [(0, 0), (width, 0), (width, height), (0, height)], dice, size)
    for _ in range(dice.randint(0, 6)):
        at = dice.choice((dice.uniform(0, 0.1), dice.uniform(0.9, 1), dice.random()))
        x, y, thick = int(at * width), int(at * height), 1 + dice.chance(size / 200)
        ends = ((x, 0), (x, height)) if dice.chance(0.5) else ((0, y), (width, y))
        rule(layer, *ends, thick)
    return layer


def _intrude(layer: Layer, own: Box, stock: Stock, hand: Hand) -> None:
    """A neighbour's strokes, cut by the picture's edge."""
    dice, axis = stock.dice, stock.dice.randrange(2)
    glyph = stock.glyph(hand, max(own[2:]))
    extent, end = glyph.shape[1 - axis], layer.shape[1 - axis]
    forwards = dice.chance(0.5)
    room = own[axis] if forwards else end - own[axis] - own[axis + 2]
    depth = min(dice.uniform(0.03, 0.3) * extent, room - 2)
    centre = [int(own[i] + own[i + 2] * dice.uniform(0.3, 0.7)) for i in (0, 1)]
    centre[axis] = int(depth - extent / 2 if forwards else end - depth + extent / 2)
    put(layer, glyph, (centre[0], centre[1]))


def _caption(layer: Layer, own: Box, stock: Stock) -> None:
    """A small printed gloss, where the character leaves room for it."""
    dice, (height, width) = stock.dice, layer.shape
    glyph = stock.glyph(stock.hand("print"), max(own[2:]) * dice.uniform(0.14, 0.3))
    reach = max(glyph.shape) // 2 + 2
    x, y = dice.choice((reach, width - reach)), dice.choice((reach, height - reach, height - reach))
    if not layer[
        max(0, y - 2 * reach) : y + 2 * reach, max(0, x - 2 * reach) : x + 2 * reach
    ].any():
        put(layer, glyph, (x, y))
