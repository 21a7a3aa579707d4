"""Marks that are not Chinese writing: Latin text, textures and drawings."""

import string
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from calliindex.benchmarks.render import Font, find_fonts
from calliindex.imaging.decode import Pixels
from training.style_encoder.corpus import NOT_WRITING, Corpus, gather
from training.style_encoder.typeset import fontsource

UNSEEN_IMPOSTORS = (
    "latin:dancing-script-latin-400-normal",
    "latin:DejaVuSansMono",
    "texture:0",
    "drawing:0",
)
"""Groups kept from training."""

_DEJAVU = ("Sans", "Sans-Bold", "Sans-ExtraLight", "SansMono", "Serif", "Serif-BoldItalic")
_FONTSOURCE = (
    "caveat dancing-script eb-garamond great-vibes homemade-apple unifrakturmaguntia yuji-boku"
)
_FONTS = (
    *(Font("latin", f"DejaVu{name}.ttf", "the Debian package fonts-dejavu") for name in _DEJAVU),
    *(fontsource("latin", name, "latin") for name in _FONTSOURCE.split()),
)
_LETTERS = "eeeeetttaaaooiinnsshhrrdl" + string.ascii_lowercase
_SIDE = 128


def from_impostors(folders: Sequence[Path], rng: np.random.Generator) -> Corpus:
    def pictures() -> Iterator[tuple[Pixels, int, str]]:
        for path in find_fonts(_FONTS, folders).values():
            face = ImageFont.truetype(path, 48)
            for _ in range(130):
                yield _latin(face, rng), NOT_WRITING, f"latin:{path.stem}"
        for batch in range(8):
            for _ in range(100):
                yield _texture(rng), NOT_WRITING, f"texture:{batch}"
                yield _drawing(rng), NOT_WRITING, f"drawing:{batch}"

    return gather(pictures())


def _latin(face: ImageFont.FreeTypeFont, rng: np.random.Generator) -> Pixels:
    """A letter, a word or a few lines: whatever the page cutter may take for a character."""
    lines = rng.choice([1, 2, 3, 4], p=[0.7, 0.17, 0.08, 0.05])
    length = rng.choice([1, 1, 2, 2, 3, 4, 6]) + lines - 1
    letters = list(string.digits if rng.random() < 0.08 else _LETTERS)
    text = "\n".join("".join(rng.choice(letters, length)) for _ in range(lines))
    text = rng.choice([text, text.title(), text.upper()], p=[0.6, 0.25, 0.15])
    box = ImageDraw.Draw(Image.new("L", (1, 1))).multiline_textbbox((0, 0), text, face)
    left, top, right, bottom = map(int, box)
    image = Image.new("L", (right - left + 24, bottom - top + 24), 255)
    ImageDraw.Draw(image).multiline_text((12 - left, 12 - top), text, 0, face)
    return np.asarray(image)


def _texture(rng: np.random.Generator) -> Pixels:
    """Noise whose spectrum falls like a photograph's, sometimes with a grain or hard edges."""
    slope, stretch = rng.uniform(0.1, 1.3), rng.choice([1, 1, 2, 4])
    field = np.zeros((_SIDE, _SIDE))
    for cells in (3, 6, 12, 24, 48):
        octave = rng.normal(size=(cells * stretch, cells))
        field += cv2.resize(octave, field.shape, interpolation=cv2.INTER_CUBIC) / cells**slope
    field = np.tanh(rng.uniform(0.4, 3) * (field / field.std() + rng.uniform(-1, 1)))
    return np.asarray(127 + 120 * np.rot90(field, rng.integers(2)), np.uint8, order="C")


def _drawing(rng: np.random.Generator) -> Pixels:
    """Overlapping shapes, filled like the objects in a photograph or outlined like a diagram."""
    canvas = np.full((_SIDE, _SIDE), rng.integers(170, 256), np.uint8)
    outlined = rng.choice([0, 0.4, 1])
    for _ in range(rng.integers(1, 14)):
        corners = rng.integers(4, _SIDE - 4, (rng.integers(3, 7), 2), np.int32)
        first, second = corners[:2].tolist()
        width = int(rng.integers(1, 5)) if rng.random() < outlined else cv2.FILLED
        shade = int(rng.integers(220 if width == cv2.FILLED else 80))
        match rng.integers(3):
            case 0:
                axes = rng.integers(4, 45, 2).tolist()
                cv2.ellipse(canvas, first, axes, rng.uniform(0, 180), 0, 360, shade, width)
            case 1:
                cv2.rectangle(canvas, first, second, shade, width)
            case _:
                cv2.drawContours(canvas, [corners], 0, shade, width)
    if rng.random() < 0.5:
        return np.asarray(0.7 * canvas + 0.3 * _texture(rng), np.uint8)
    return canvas
