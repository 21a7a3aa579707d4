"""Seeded hands that write a few characters, each hand with habits of its own."""

from functools import cache

import cv2
import numpy as np

from calliindex.writer.features import Enrolled, Mark, Specimen, extract

STROKES = {
    "十": [(1, 5, 9, 5), (5, 1, 5, 9)],
    "工": [(2, 2, 8, 2), (5, 2, 5, 8), (1, 8, 9, 8)],
    "木": [(1, 3, 9, 3), (5, 1, 5, 9), (5, 3, 1, 8), (5, 3, 9, 8)],
    "口": [(2, 2, 8, 2), (8, 2, 8, 8), (2, 8, 8, 8), (2, 2, 2, 8)],
    "川": [(2, 1, 1, 9), (5, 2, 5, 7), (8, 1, 8, 9)],
    "王": [(2, 1, 8, 1), (2, 5, 8, 5), (1, 9, 9, 9), (5, 1, 5, 9)],
}
CHARACTERS = "".join(STROKES)


def picture(hand, character, sample=0):
    """(128, 128) grey, dark on light."""
    habits = np.random.default_rng(hand)
    slant, size, pen = habits.normal(0, 0.12, (2, 2)), habits.uniform(6, 10), habits.integers(2, 7)
    ends = np.reshape(STROKES[character], (-1, 2)) - 5.0
    ends += np.random.default_rng([hand, ord(character)]).normal(0, 0.45, ends.shape)
    ends += np.random.default_rng([hand, ord(character), sample + 1]).normal(0, 0.25, ends.shape)
    points = 256 + 4 * size * ends @ (np.eye(2) + slant)
    paper = np.full((512, 512), 240, np.uint8)
    cv2.polylines(paper, list(points.astype(np.int32).reshape(-1, 2, 2)), False, 30, 4 * int(pen))
    return cv2.resize(paper, (128, 128), interpolation=cv2.INTER_AREA)


def described(pixels, is_framed=True):
    return extract([Mark(lambda: pixels, None, is_framed)])[0]


@cache
def written(hand, character, sample):
    return described(picture(hand, character, sample))


def enrolment(hands, characters=CHARACTERS, samples=4):
    return [
        Enrolled(f"hand {hand}", character, written(hand, character, sample))
        for hand in hands
        for character in characters
        for sample in range(1, samples + 1)
    ]


def question(hand, characters=CHARACTERS[:5], named=True):
    return [Specimen(c if named else None, written(hand, c, 0)) for c in characters]
