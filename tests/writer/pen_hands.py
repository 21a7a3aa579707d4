"""Real pen hands, from the training sheet: each page's glyphs, and pages composed of them."""

import io
from functools import cache
from itertools import product

import cv2
import numpy as np
from PIL import Image

from calliindex.benchmarks import sheets
from calliindex.networks import hand as network
from calliindex.writer.features import Enrolled, Features, Specimen
from tests.support import write_files

PAGES = ("page-03", "page-07", "page-11", "page-04", "page-08", "page-06")
GLYPHS = 120


class Pens:
    def __init__(self, shared):
        sheet = sheets.read_one(shared / "data/glyphs/pen-pages.tif", "train")
        self.inks = [sheet.inks(np.flatnonzero(sheet.hand == page)[:GLYPHS]) for page in PAGES]
        self._traits = cache(self._measure)

    def _measure(self, hand, pen):
        change, size = (cv2.dilate if pen > 0 else cv2.erode), (1 + abs(pen),) * 2
        return network.traits([change(ink, np.ones(size, np.uint8)) for ink in self.inks[hand]])

    def traits(self, hand, numbers, pen=0):
        """`pen` is how many pixels of the glyph are added to each stroke's width."""
        return self._traits(hand, pen)[list(numbers)].astype(np.float16)

    def enrolment(self, hands, numbers=range(60)):
        return [
            Enrolled(f"hand {hand}", None, Features(row, bytes(8)), page=hand)
            for hand in hands
            for row in self.traits(hand, numbers)
        ]

    def question(self, hand, numbers=range(60, 90), pen=0):
        return [Specimen(None, Features(row, bytes(8))) for row in self.traits(hand, numbers, pen)]

    def page(self, *lines):
        """A PNG of rows, each given as a hand and the numbers of its characters."""
        paper = np.zeros((60 + 110 * len(lines), 60 + 84 * max(len(n) for _, n in lines)), np.uint8)
        for row, (hand, numbers) in enumerate(lines):
            for column, number in enumerate(numbers):
                small = cv2.resize(self.inks[hand][number], (80, 80), None, 0, 0, cv2.INTER_AREA)
                paper[30 + 110 * row :, 30 + 84 * column :][:80, :80] = small
        file = io.BytesIO()
        Image.fromarray(255 - paper).save(file, "PNG")
        return file.getvalue()

    def letter(self, hand, number):
        return self.page(*self.lines(hand, number))

    @staticmethod
    def lines(hand, number):
        return [(hand, range(at, at + 16)) for at in (32 * number, 32 * number + 16)]

    def write_names(self, folder, hands, characters, split):
        """A glyph sheet of the same characters on two media."""
        keys = list(product(range(hands), ("paper", "phone1"), range(characters)))
        inks = [np.roll(self.inks[hand][n], medium == "paper") for hand, medium, n in keys]
        sheets.write(folder / "pen-names.tif", inks, [])
        rows = [f"{chr(0x4E00 + n)},,{hand},{split},{medium}" for hand, medium, n in keys]
        header = "character,style,hand,split,sample"
        write_files(folder, {"pen-names.csv": "\n".join([header, *rows])})
