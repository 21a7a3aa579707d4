"""Seeded pen hands, which write the sample's standard characters each in a way of its own."""

import io
from functools import cache
from itertools import product

import cv2
import numpy as np
from PIL import Image

from calliindex.benchmarks import sheets
from calliindex.imaging.decode import decode
from calliindex.imaging.ink import draw_glyph, find_ink
from calliindex.networks import hand as network
from calliindex.writer.features import Enrolled, Features, Specimen
from calliindex.writer.published.frame import cropped
from calliindex.writer.published.skeleton import thin
from tests.support import sample_images, write_files

# Slant, tilt, the log of width over height, and how much the pen shakes.
HABITS = [
    (0.35, 0.0, 0.0, 0.0),
    (-0.35, 0.0, 0.0, 0.0),
    (0.0, 0.35, 0.0, 0.0),
    (0.0, -0.3, 0.0, 0.0),
    (0.0, 0.0, 0.0, 1.0),
    (0.0, 0.0, -0.5, 0.0),
]


@cache
def skeleton(number):
    return thin((find_ink(decode(sample_images("standard")[number])).ink > 127).view(np.uint8))


def ink(hand, number, pen=5):
    """(160, 160), ink 255."""
    slant, tilt, aspect, shake = HABITS[hand]
    random = np.random.default_rng([hand, number])
    y, x = np.mgrid[-80:80, -80:80].astype(np.float32)
    drift = [
        cv2.resize(random.normal(0, size, (cells, cells, 2)), (160, 160), interpolation=2)
        for size, cells in ((3, 5), (2.5 * shake + 1e-6, 14))
    ]
    across, down = np.exp(-aspect / 2) * x + slant * y, np.exp(aspect / 2) * y + tilt * x
    places = (np.dstack([across, down]) + 64 + sum(drift)).astype(np.float32)
    away = cv2.remap(
        cv2.distanceTransform(1 - skeleton(number), 2, 5), places, None, 1, None, 0, 99
    )
    return (255 * (pen / 2 + 0.5 - away).clip(0, 1)).astype(np.uint8)


@cache
def features(hand, number, pen=5):
    (traits,) = network.traits([sheet_ink(hand, number, pen)])
    return Features(traits.astype(np.float16), bytes(8))


def enrolment(hands, numbers=range(30)):
    return [Enrolled(f"hand {h}", None, features(h, n), page=h) for h in hands for n in numbers]


def question(hand, numbers=range(30, 48), pen=5):
    return [Specimen(None, features(hand, number, pen)) for number in numbers]


def page(*lines):
    """A PNG of rows, each given as a hand and the numbers of its characters."""
    paper = np.zeros((60 + 110 * len(lines), 60 + 84 * max(len(n) for _, n in lines)), np.uint8)
    for row, (hand, numbers) in enumerate(lines):
        for column, number in enumerate(numbers):
            place = paper[30 + 110 * row :, 30 + 84 * column :][:96, :96]
            np.maximum(place, cv2.resize(ink(hand, number), (96, 96), None, 0, 0, 3), out=place)
    file = io.BytesIO()
    Image.fromarray(255 - paper).save(file, "PNG")
    return file.getvalue()


def letter(hand, first=0, rows=2):
    return page(*((hand, range(at, at + 12)) for at in range(first, first + 12 * rows, 12)))


def sheet_ink(hand, number, pen=5):
    strokes = cropped(ink(hand, number, pen))
    return draw_glyph(strokes, *strokes.shape[::-1])


def write_names(folder, hands, characters, split):
    """A glyph sheet of the same characters on two media."""
    media = {"paper": 6, "phone1": 3}
    keys = list(product(range(hands), media, range(characters)))
    inks = [sheet_ink(hand % len(HABITS), number, media[medium]) for hand, medium, number in keys]
    sheets.write(folder / "pen-names.tif", inks, [])
    rows = [f"{chr(0x4E00 + n)},,{hand},{split},{medium}" for hand, medium, n in keys]
    write_files(folder, {"pen-names.csv": "\n".join(["character,style,hand,split,sample", *rows])})
