"""Pages made from pictures of single characters, so that every box is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box
from calliindex.imaging.decode import Pixels

Colour = tuple[int, int, int]
VERMILION = (200, 45, 40)


@dataclass(frozen=True)
class Design:
    lines: int = 4
    length: int = 6
    """Characters in a line."""
    size: int = 80
    gap: tuple[float, float] = (0.1, 0.3)
    """The least and most room between the characters of a line, as shares of `size`."""
    aligned: bool = False
    """Whether characters stand in a grid, or follow each other freely in varied sizes."""
    in_rows: bool = False
    ink: Colour = (25, 22, 20)
    paper: Colour = (228, 215, 185)
    rules: Colour | None = None
    mount: Colour | None = None
    pits: int = 0
    seals: int = 0
    shade: float = 0.0
    """How much light is lost from one side to the other."""
    slope: float = 0.0


DESIGNS = {
    "Free columns": Design(),
    "Close columns": Design(length=9, gap=(0.0, 0.1)),
    "Red grid": Design(aligned=True, rules=VERMILION, paper=(250, 250, 250)),
    "Black grid, mounted": Design(aligned=True, rules=(40, 40, 40), mount=(70, 60, 90)),
    "Pitted rubbing in a white page": Design(
        aligned=True, ink=(225, 225, 215), paper=(30, 30, 30), mount=(252, 252, 252), pits=500
    ),
    "Seals, uneven light, leaning": Design(seals=3, shade=0.5, slope=0.04),
    "Red ink": Design(ink=VERMILION),
    "One column of three": Design(lines=1, length=3),
    "One column of two": Design(lines=1, length=2),
    "One row of four": Design(lines=1, length=4, in_rows=True),
    "Small writing in rows": Design(lines=14, length=22, size=36, in_rows=True),
}


@dataclass(frozen=True)
class ComposedPage:
    pixels: Pixels
    boxes: list[Box]
    """The characters, in reading order."""


def compose(inks: Sequence[NDArray[np.uint8]], design: Design, seed: int = 0) -> ComposedPage:
    """Write a page with characters drawn at random from `inks` (ink 255, paper 0)."""
    random = np.random.default_rng(seed)
    cover, boxes = _written(inks, design, random)
    height, width = cover.shape
    sheet = np.full((height, width, 3), design.paper, np.uint8)
    pitch, edge = _pitch(design), design.size // 2
    if design.rules:
        sheet[edge::pitch, edge:-edge] = sheet[edge:-edge, edge::pitch] = design.rules
    for x, y in random.integers(0, (width, height), (design.pits, 2)).tolist():
        cv2.circle(sheet, (x, y), int(random.choice([0, 1, 1, 2])), design.ink, -1)
    for x, y in random.integers(0, (width - 2 * edge, height - 2 * edge), (design.seals, 2)):
        stamp = np.pad(_sized(inks[int(random.integers(len(inks)))], 1.3 * edge), 4)
        sheet[y : y + len(stamp), x : x + stamp.shape[1]][
            np.pad(stamp[2:-2, 2:-2] > 127, 2, constant_values=True)
        ] = VERMILION
    share = cover[..., None] / np.float32(255)
    sheet = (sheet * (1 - share) + np.array(design.ink, np.float32) * share).astype(np.uint8)
    if design.mount:
        mounted = np.full((height + 2 * edge, width + 2 * edge, 3), design.mount, np.uint8)
        mounted[edge:-edge, edge:-edge] = sheet
        sheet = mounted
        boxes = [(x + edge, y + edge, w, h) for x, y, w, h in boxes]
    light = np.linspace(1 - design.shade, 1, sheet.shape[1], dtype=np.float32)[:, None]
    grain = 4 * random.standard_normal((*sheet.shape[:2], 1), np.float32)
    return ComposedPage((sheet * light + grain).clip(0, 255).astype(np.uint8), boxes)


def _pitch(design: Design) -> int:
    return round(1.3 * design.size)


def _written(
    inks: Sequence[NDArray[np.uint8]], design: Design, random: np.random.Generator
) -> tuple[NDArray[np.uint8], list[Box]]:
    size, pitch = design.size, _pitch(design)
    breadth, length = design.lines * pitch + size, design.length * pitch + size
    cover = np.zeros((breadth, length) if design.in_rows else (length, breadth), np.uint8)
    boxes = []
    for line in range(design.lines):
        along = size // 2
        for place in range(design.length):
            scale = random.uniform(0.9 if design.aligned else 0.75, 1)
            ink = _sized(inks[int(random.integers(len(inks)))], size * scale)
            h, w = ink.shape
            long, broad = (w, h) if design.in_rows else (h, w)
            if design.aligned:
                along = size // 2 + place * pitch + (pitch - long) // 2
            middle = size / 2 + (line + 0.5) * pitch + random.uniform(-0.04, 0.04) * size
            middle += design.slope * (along - length / 2)
            across = round((middle if design.in_rows else breadth - middle) - broad / 2)
            x, y = (along, across) if design.in_rows else (across, along)
            cover[y : y + h, x : x + w] |= ink
            boxes.append((x, y, w, h))
            along += long + round(random.uniform(*design.gap) * size)
    is_plaque = design.in_rows and design.lines == 1
    return cover, boxes[::-1] if is_plaque else boxes


def _sized(ink: NDArray[np.uint8], side: float) -> NDArray[Any]:
    x, y, w, h = cv2.boundingRect((ink > 127).astype(np.uint8))
    shape = [max(1, round(length * side / max(w, h))) for length in (w, h)]
    return cv2.resize(ink[y : y + h, x : x + w], shape, interpolation=cv2.INTER_AREA)
