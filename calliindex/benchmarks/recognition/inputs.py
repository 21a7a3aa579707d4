"""Pictures that `benchmark recognition` makes: glyphs, crops, and things that are no writing."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from calliindex.benchmarks import sheets
from calliindex.benchmarks.dataset import Sample, spread
from calliindex.benchmarks.render import png, saved
from calliindex.containers import Box
from calliindex.imaging.decode import Pixels
from calliindex.vocabulary import STYLES

_ENLARGED = 600  # Pixels.
_ROUGH_A_PAGE = 30
"""So that one dense page does not stand for its whole style."""
_ROUGH_MARGIN = 0.1  # Of the box's longer side, which lets in the tips of close neighbours.
_ROUGH_QUALITY = 75


def _tinted(image: Image.Image) -> Image.Image:
    return ImageOps.colorize(image.convert("L"), black=(70, 45, 25), white=(225, 200, 150))


def _bordered(image: Image.Image) -> Image.Image:
    return ImageOps.expand(image, max(image.size) // 8, (90, 75, 60))


def _compressed(image: Image.Image) -> Image.Image:
    return Image.open(io.BytesIO(saved(image, "JPEG", quality=25)))


def _rim(pixels: Pixels) -> Pixels:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _tight(image: Image.Image) -> Image.Image:
    """By a plain threshold, so that the recogniser does not choose its own questions."""
    grey = cv2.medianBlur(np.asarray(image.convert("L")), 3)
    light = np.asarray(cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1], np.uint8)
    x, y, width, height = cv2.boundingRect(1 - light if _rim(light).mean() > 0.5 else light)
    return image.crop((x, y, x + width, y + height)) if width else image


def _loose(image: Image.Image) -> Image.Image:
    side = max(image.size)
    paper = tuple(np.median(_rim(np.asarray(image)), axis=0).astype(int).tolist())
    return ImageOps.expand(image, (side // 2, side // 2, side, side), paper)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "inverted": ImageOps.invert,
    "tinted": _tinted,
    "bordered": _bordered,
    "JPEG, quality 25": _compressed,
    "halved": lambda image: image.reduce(2),
}
FRAMINGS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "cropped to the ink": _tight,
    "loosely padded": _loose,
    f"enlarged to {_ENLARGED} px": lambda image: ImageOps.contain(image, (_ENLARGED, _ENLARGED)),
}

_LATIN_FONTS = ("STIXGeneral.ttf", "STIXGeneralItalic.ttf", "STIXGeneralBol.ttf", "cmss10.ttf")
"""Matplotlib ships these, and the encoder was not trained on them."""
_WORDS = "the keeper of this archive bought a long scroll in March and had it mounted on plain silk"
_EACH_KIND = 12


def changed(pixels: Pixels, change: str) -> Pixels:
    return np.asarray((CHANGES | FRAMINGS)[change](Image.fromarray(pixels).convert("RGB")))


def sheet_glyphs(folder: Path, split: str, most: int | None = None) -> list[Sample]:
    """The glyphs of a split that are in one of the five styles, black on white."""
    glyphs = sheets.read([folder], split)
    return [
        Sample(
            f"{glyphs.source[place]}/{place}.png",
            png(Image.fromarray(255 - glyphs.inks(place))),
            style=str(glyphs.style[place]),
            fields={"source": str(glyphs.source[place])},
        )
        for place in spread(np.flatnonzero(np.isin(glyphs.style, STYLES)).tolist(), most)
    ]


def rough_crops(page: Sample, boxes: Sequence[Box], source: str) -> Iterator[Sample]:
    """Some of a page's characters as a reader would cut them out, with nothing painted over."""
    grey = np.asarray(Image.fromarray(page.pixels()).convert("L"))
    for x, y, width, height in spread(boxes, _ROUGH_A_PAGE):
        margin = round(_ROUGH_MARGIN * max(width, height))
        crop = grey[
            max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin
        ]
        data = saved(Image.fromarray(crop), "JPEG", quality=_ROUGH_QUALITY)
        yield Sample(f"{page.path}/{x},{y}.jpg", data, page.style, fields={"source": source})


def non_writing() -> list[Sample]:
    """Blank sheets, Latin pages and parts of a photograph."""
    random = np.random.default_rng(0)
    kinds = {"blank sheet": _blanks, "Latin page": _latin_pages, "photograph": _photographs}
    return [
        Sample(f"{kind}/{number}.png", png(image), fields={"kind": kind})
        for kind, make in kinds.items()
        for number, image in enumerate(make(random))
    ]


def _blanks(random: np.random.Generator) -> Iterator[Image.Image]:
    for grain in range(_EACH_KIND):
        light = np.linspace(random.uniform(0.7, 1), 1, 500) * random.uniform(150, 255)
        sheet = light + random.normal(0, grain, (700, 500))
        yield Image.fromarray(sheet.clip(0, 255).astype(np.uint8))


def _latin_pages(random: np.random.Generator) -> Iterator[Image.Image]:
    for number in range(_EACH_KIND):
        path = Path(matplotlib.get_data_path(), "fonts/ttf", _LATIN_FONTS[number % 4])
        size = (24, 40, 72)[number % 3]
        lines = (" ".join(random.choice(_WORDS.split(), 150 // size)) for _ in range(220 // size))
        page = Image.new("L", (600, 420), 245)
        face = ImageFont.truetype(path, size)
        ImageDraw.Draw(page).multiline_text((40, 40), "\n".join(lines), 20, face, spacing=size / 2)
        yield page


def _photographs(random: np.random.Generator) -> Iterator[Image.Image]:
    """Matplotlib's sample portrait, whole and in parts."""
    with Image.open(Path(matplotlib.get_data_path(), "sample_data/grace_hopper.jpg")) as whole:
        yield whole.copy()
        for side in random.integers(150, min(whole.size), _EACH_KIND - 1).tolist():
            left, top = (int(random.integers(room - side)) for room in whole.size)
            yield whole.crop((left, top, left + side, top + side))
