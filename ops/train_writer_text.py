"""Measure how a character's texture varies with the text alone, for text-independent matching.

One font stands for one hand: its simplest characters are thinned and redrawn with a pen. The
leading principal axes of their texture go to calliindex/writer/local_text.npy. Nothing is random.
Run it again whenever `local.describe` changes. The font is in Debian's fonts-arphic-ukai.

    python ops/train_writer_text.py /usr/share/fonts/truetype/arphic/ukai.ttc
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from calliindex.writer import local
from calliindex.writer.local_model import TEXT_AXES

CHARACTERS = 300
AXES = 96
SIZE, PEN = 46, 1.25  # Pixels: a character's longer side, and the deviation of the pen's profile.
BENCHMARKED = "零一二三四五六七八九十百千万亿"
"""Left out, so that the benchmark's questioned characters are new to the shipped axes too."""


def glyphs(font_path: str) -> list[np.ndarray]:
    """The level-1 characters of GB 2312 that take the least ink."""
    font = ImageFont.truetype(font_path, 96)
    drawn = []
    for row in range(0xB0, 0xD7):
        for cell in range(0xA1, 0xFF):
            if (character := bytes([row, cell]).decode("gb2312")) not in BENCHMARKED:
                image = Image.new("L", (128, 128))
                ImageDraw.Draw(image).text((64, 64), character, 255, font, anchor="mm")
                drawn.append((np.array(image) > 127).astype(np.uint8))
    return sorted(drawn, key=np.count_nonzero)[:CHARACTERS]


def thinned(mask: np.ndarray) -> np.ndarray:
    """Zhang and Suen's (1984) skeleton, by looking up each pixel's eight neighbours."""
    ring = (np.arange(256) >> np.arange(8)[:, None]) & 1  # Clockwise from north.
    north, east, south, west = ring[::2]
    neighbours, rises = ring.sum(axis=0), (ring < np.roll(ring, -1, axis=0)).sum(axis=0)
    edge = (neighbours >= 2) & (neighbours <= 6) & (rises == 1)
    passes = [
        edge & (east * south * (north + west) == 0),
        edge & (north * west * (east + south) == 0),
    ]
    bits = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)
    for removable in passes * 12:
        mask = mask & ~removable[cv2.filter2D(mask, -1, bits)]
    return mask


def penned(skeleton: np.ndarray) -> np.ndarray:
    scale = SIZE / max(cv2.boundingRect(skeleton)[2:])
    ink = cv2.GaussianBlur(skeleton.astype(np.float32), (0, 0), PEN / scale)
    ink = cv2.resize(ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    line = scale / (PEN * np.sqrt(2 * np.pi))  # The height of a blurred one-pixel line.
    return (ink > 0.45 * line).astype(np.uint8)


def main(font_path: str) -> None:
    masks = [penned(thinned(glyph)) for glyph in glyphs(font_path)]
    rows = np.array([local.describe(mask)[local.TEXTURE] for mask in masks], np.float64)
    _, lengths, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    text = lengths[:AXES, None] * axes[:AXES] / np.sqrt(len(rows))
    np.save(Path(local.__file__).with_name(TEXT_AXES), text.astype(np.float16))


if __name__ == "__main__":
    main(sys.argv[1])
