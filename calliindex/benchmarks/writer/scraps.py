"""Questions cut from a page's pixels, each then read as a user's file would be."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
from PIL import Image

from calliindex.benchmarks.render import png, saved
from calliindex.containers import Box, around
from calliindex.errors import BadInputError
from calliindex.imaging.decode import Pixels
from calliindex.services.pipeline.specimens import found_pages, read_samples
from calliindex.settings import load_settings
from calliindex.vocabulary import Layout, Role
from calliindex.writer.features import Specimen

AMOUNTS = (1, 3, 10, 30)
PAGE, LINE = "a page", "a line"

_SCRAPS, _LINES = 3, 3  # Of each amount, and each change, from a page.
_FULL_LINE = 12  # Characters.
_MARGIN = 12  # Pixels.


def _shaded(grey: Pixels) -> Pixels:
    """As a phone sees it: dim, lit from one side, a little soft and grainy."""
    light = np.linspace(0.9, 0.45, grey.shape[1]) * np.linspace(1, 0.85, len(grey))[:, None]
    grain = np.random.default_rng(0).normal(0, 4, grey.shape)
    seen = (50 + 0.8 * cv2.GaussianBlur(grey, (0, 0), 1.0)) * light + grain
    return np.asarray(seen.clip(0, 255), np.uint8)


def _as_jpeg(grey: Pixels) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(saved(Image.fromarray(grey), "JPEG", quality=25))))


CHANGES: dict[str, Callable[[Pixels], cv2.typing.MatLike]] = {
    LINE: lambda grey: grey,
    "pen a pixel thicker on each side": lambda grey: cv2.erode(grey, np.ones((3, 3), np.uint8)),
    "pen a pixel thinner": lambda grey: cv2.dilate(grey, np.ones((2, 2), np.uint8)),
    "half resolution": lambda grey: cv2.resize(grey, None, None, 0.5, 0.5, cv2.INTER_AREA),
    "JPEG at quality 25": _as_jpeg,
    "a phone's shading": _shaded,
}


@dataclass(frozen=True)
class Scrap:
    kind: str
    specimens: list[Specimen]
    """Empty if no writing was found."""


def scraps_of(data: bytes) -> list[Scrap]:
    """The whole page first. It must be dark writing on a light ground."""
    pixels, found = next(found_pages(data, load_settings(), Layout.AUTO))
    grey = np.asarray(Image.fromarray(pixels).convert("L"))
    main = [region for region in found.regions if region.role == Role.MAIN]
    lines = [[one.box for one in line.characters] for region in main for line in region.lines]
    boxes, random = [(at, box) for at, line in enumerate(lines) for box in line], Random(0)
    scraps = [Scrap(PAGE, _read([data]))]
    for amount in (amount for amount in AMOUNTS if amount <= len(boxes)):
        for _ in range(_SCRAPS):
            start = random.randrange(len(boxes) - amount + 1)
            run = boxes[start : start + amount]
            parts = [[box for at, box in run if at == line] for line in dict(run)]
            scraps.append(Scrap(str(amount), _read([_file(_cut(grey, part)) for part in parts])))
    full = [line for line in lines if len(line) >= _FULL_LINE]
    for line in random.sample(full, min(_LINES, len(full))):
        strip = _cut(grey, line)
        scraps += [Scrap(kind, _read([_file(change(strip))])) for kind, change in CHANGES.items()]
    return scraps


def _cut(grey: Pixels, boxes: Sequence[Box]) -> Pixels:
    x, y, width, height = around(boxes)
    part = grey[max(0, y - 2) : y + height + 2, max(0, x - 2) : x + width + 2]
    return np.pad(part, _MARGIN, constant_values=np.median(grey[::8, ::8]))


def _file(grey: cv2.typing.MatLike) -> bytes:
    return png(Image.fromarray(grey))


def _read(files: Sequence[bytes]) -> list[Specimen]:
    specimens, settings = [], load_settings()
    for data in files:
        with suppress(BadInputError):
            specimens += [
                Specimen(None, one) for _, one in read_samples(data, settings, Layout.AUTO)
            ]
    return specimens
