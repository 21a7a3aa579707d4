"""What shares a picture with the writing: stamps, mounts, charts, pictures and Latin text."""

import string

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, around
from training.compose.dice import Dice
from training.compose.sheet import Mark, Sheet, as_cover, red
from training.compose.stock import Stock

_FACE = 128
_LETTERS = string.ascii_letters + "eeaaoonntt     " + string.digits


def stamp(sheet: Sheet, stock: Stock, height: int) -> None:
    dice = stock.dice
    columns, rows = dice.choice(((2, 2), (2, 2), (1, 2), (2, 3), (3, 3), (1, 1), (3, 4)))
    height = min(height, *sheet.shape)
    width = max(1, int(height * (columns / rows) ** 0.8))
    x, y = dice.randint(0, sheet.shape[1] - width), dice.randint(0, sheet.shape[0] - height)
    face = cv2.resize(_face(stock, columns, rows), (width, height), interpolation=cv2.INTER_AREA)
    cover = face / 255 * dice.uniform(0.3, 1) * (dice.noise(face.shape, 1) < dice.uniform(0.5, 3.5))
    under, paste = sheet.planes[:, y : y + height, x : x + width], red(dice)[:, None, None]
    over = (
        np.maximum(under, paste * dice.uniform(0.35, 0.9)) if sheet.is_dark else under * paste / 235
    )
    under += cover * (over - under)
    sheet.marks.append(Mark((x, y, width, height), is_stamp=True))


def correction(sheet: Sheet, dice: Dice) -> None:
    """A teacher's ring, box or stroke in red, under the ink."""
    layer, (height, width) = sheet.layer(), sheet.shape
    start, end = ((dice.randrange(width), dice.randrange(height)) for _ in range(2))
    thickness = 1 + int(min(max(sheet.shape), 150) * dice.uniform(0.015, 0.07))
    if dice.chance(0.35):
        cv2.circle(layer, start, dice.randint(3, 3 + max(sheet.shape) // 3), 255, thickness)
    else:
        (cv2.rectangle if dice.chance(0.6) else cv2.line)(layer, start, end, 255, thickness)
    sheet.planes += as_cover(layer) * (red(dice)[:, None, None] - sheet.planes).clip(max=0)


def mount(sheet: Sheet, stock: Stock, most_margin: int) -> None:
    """Cover the edges that hold no writing with a mount, a scanner's bed or a frame line."""
    dice, (height, width) = stock.dice, sheet.shape
    middle = width // 4, height // 4, width // 2, height // 2
    x, y, w, h = around([mark.box for mark in sheet.marks] or [middle])
    left, top, right, bottom = (dice.randint(2, max(2, most_margin)) for _ in range(4))
    tilt = dice.gauss(0, 3) * dice.chance(0.25)
    slack = abs(tilt) / 57 * max(w, h)
    centre = x + (w + right - left) / 2, y + (h + bottom - top) / 2
    sides = w + left + right + slack, h + top + bottom + slack
    corners = cv2.boxPoints((centre, sides, tilt)).astype(np.int32)
    outside = cv2.fillConvexPoly(sheet.layer(), corners, 1) == 0
    if dice.chance(0.25):
        np.copyto(sheet.planes, stock.picture(height, width), where=outside)
    elif dice.chance(0.85):
        colour = dice.choice((dice.colour(0, 12), dice.colour(248, 255), dice.colour(30, 250)))
        np.copyto(sheet.planes, colour[:, None, None], where=outside)
    if dice.chance(0.3):
        frame = sheet.layer()
        cv2.polylines(frame, [corners], True, 255, dice.randint(1, 2 + most_margin // 3))
        sheet.paint(as_cover(frame) * outside, dice.colour(0, 90))


def fill_without_writing(sheet: Sheet, stock: Stock, part: Box) -> None:
    dice, (x, y, width, height) = stock.dice, part
    planes = sheet.planes[:, y : y + height, x : x + width]
    if dice.chance(0.4):
        planes[:] = stock.picture(height, width)
    elif dice.chance(0.35):
        _colour_chart(planes, dice)
    else:
        layer = sheet.layer()
        layer[y : y + height, x : x + width] = _latin(height, width, dice)
        sheet.paint(as_cover(layer), sheet.ink)


def _face(stock: Stock, columns: int, rows: int) -> NDArray[np.uint8]:
    dice, hand = stock.dice, stock.hand("seal")
    face, outline = np.zeros((2, _FACE, _FACE), np.uint8)
    wide, tall = (_FACE - 16) // columns, (_FACE - 16) // rows
    for column, row in np.ndindex(columns, rows):
        glyph = cv2.resize(stock.glyph(hand, 100), (wide - 3, tall - 3))
        face[8 + row * tall :, 8 + column * wide :][: tall - 3, : wide - 3] = glyph
    if dice.chance(0.18):
        cv2.circle(outline, (_FACE // 2, _FACE // 2), _FACE // 2 - 1, 255, cv2.FILLED)
    else:
        outline[1:-1, 1:-1] = 255
    rim = outline - cv2.erode(outline, np.ones((dice.randint(5, 15),) * 2, np.uint8))
    cut = 255 - face if dice.chance(0.4) else np.maximum(face, rim)
    return np.asarray(np.minimum(outline, cut), np.uint8)


def _colour_chart(planes: NDArray[np.float32], dice: Dice) -> None:
    step = dice.randint(16, 70)
    planes[:] = dice.choice((20, 235))
    for y in range(3, planes.shape[1], step):
        for x in range(3, planes.shape[2], step):
            colour = dice.colour()[: dice.choice((1, 3, 3)), None, None]
            planes[:, y : y + step - 3, x : x + step - 3] = colour
    planes[:, : step // 3, :: max(3, step // 6)] = 0  # Its ruler.


def _latin(height: int, width: int, dice: Dice) -> NDArray[np.uint8]:
    layer = np.zeros((height, width), np.uint8)
    size, font = dice.scale(0.3, 2.2), dice.randrange(8)
    for y in range(int(25 * size), height, int(dice.uniform(28, 55) * size)):
        text = "".join(dice.choices(_LETTERS, k=60))
        cv2.putText(layer, text, (0, y), font, size, 255, max(1, int(1.7 * size)), cv2.LINE_AA)
    return layer
