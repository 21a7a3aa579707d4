"""Cut a page or a scroll into characters, in reading order."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from calliindex import vocabulary
from calliindex.containers import Box
from calliindex.imaging.decode import Pixels
from calliindex.imaging.segment import segment
from calliindex.vocabulary import Layout


class Role(StrEnum):
    MAIN = "main text"
    COLOPHON = "colophon"
    NOTE = "note"
    CAPTION = "caption"
    SEAL = "seal"


@dataclass(frozen=True)
class Cell:
    box: Box
    """(x, y, width, height) in the input's pixels."""
    role: Role = Role.MAIN


@dataclass(frozen=True)
class Cutting:
    is_page: bool
    cells: list[Cell]
    """Main text in reading order, then the other writing, then seals.

    A single character has one cell, the whole picture. A picture without writing has none.
    """


def cut(pixels: Pixels, layout: Layout = Layout.AUTO) -> Cutting:
    """Find the characters and seals in a picture of any size."""
    found, _ = segment(pixels, layout)
    if not found.is_cut:
        whole = Cell((0, 0, found.width, found.height))
        return Cutting(False, [whole] if found.regions or layout == Layout.CHARACTER else [])
    cells = []
    for region in found.regions:
        if region.role == vocabulary.Role.STAMP:
            cells.append(Cell(region.box, Role.SEAL))
        cells += [Cell(one.box, Role(region.role)) for one in region.characters]
    return Cutting(True, cells)


def crop(pixels: Pixels, cell: Cell) -> Pixels:
    """Return a cell with a margin of paper, and the strokes of its neighbours painted out."""
    x, y, w, h = cell.box
    if (h, w) == pixels.shape[:2]:
        return pixels
    margin = max(w, h) // 6 + 3
    left, top = max(0, x - margin), max(0, y - margin)
    part = pixels[top : y + h + margin, left : x + w + margin].copy()
    grey = part if part.ndim == 2 else cv2.cvtColor(part, cv2.COLOR_RGB2GRAY)
    slack = margin // 8 + 1
    inside = np.zeros(grey.shape, bool)
    rows = slice(max(0, y - top - slack), y - top + h + slack)
    inside[rows, max(0, x - left - slack) : x - left + w + slack] = True
    light = grey > cv2.threshold(grey[inside], 0, 1, cv2.THRESH_OTSU)[0]
    # Paper is the commoner tone, above all along the outline of the box.
    outline = inside & (cv2.erode(inside.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    ink = ~light if 2 * light[outline].mean() + light[inside].mean() > 1.5 else light
    count, labels = cv2.connectedComponents(ink.astype(np.uint8))
    share = np.bincount(labels[inside], minlength=count) / np.bincount(labels.ravel()).clip(1)
    intruder = (share < 0.3)[labels] & ink
    own = ink & inside & ~intruder
    if not own.any():
        own = ink & inside
    foreign = cv2.dilate((ink & ~own).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    paper = np.median(part[~ink & inside], axis=0) if (~ink & inside).any() else part[0, 0]
    part[foreign & ~own] = paper
    framed = np.full((h + 2 * margin, w + 2 * margin, *part.shape[2:]), paper, np.uint8)
    down, across = top - y + margin, left - x + margin
    framed[down : down + part.shape[0], across : across + part.shape[1]] = part
    return framed
