"""The glyph network: what a mark is, which way up it lies, and whose hand it is like."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.networks import runtime
from calliindex.vocabulary import STYLES

SIDE = 96
KINDS = (*STYLES, "print", "not-writing")

Table = NDArray[np.float32]

_BATCH = 8


class Pose(IntEnum):
    """The first four count the quarter turns that a glyph has been given, anticlockwise."""

    UPRIGHT = 0
    ON_ITS_LEFT = 1
    UPSIDE_DOWN = 2
    ON_ITS_RIGHT = 3
    MIRRORED = 4


@dataclass(frozen=True)
class Opinions:
    """A row for each glyph."""

    styles: Table
    """(n, 5) calibrated log probabilities, given that it is writing."""
    writing: Table
    """(n,) the probability that it is Chinese writing at all, whichever way up."""
    printed: Table
    """(n,) the probability that it is Song or Hei type."""
    penned: Table
    """(n,) the probability that a pen wrote it, and not a brush."""
    poses: Table
    """(n, 5) log probabilities."""
    hands: Table
    """(n, 128) of unit length; like hands lie close, whatever they say."""
    shapes: Table
    """(n, 256) of unit length; one character lies close in any hand."""
    forms: NDArray[np.int32]
    """(n, 8) the code points of the likeliest characters, each in the form that was written."""
    chances: Table
    """(n, 8) theirs, calibrated."""
    legibility: Table
    """(n,) a cosine to the most like character."""

    def __getitem__(self, rows: Sequence[int] | NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return type(self)(*(output[rows] for output in vars(self).values()))


def consult(inks: Sequence[NDArray[np.uint8]]) -> Opinions:
    """Ask about (128, 128) glyphs, of which there may be none."""
    if not len(inks):
        return consult([np.zeros((SIDE, SIDE), np.uint8)])[np.arange(0)]
    return Opinions(*runtime.load("glyph").run(_BATCH, inks=shrunk(inks)))


def shrunk(inks: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    return np.array([cv2.resize(ink, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for ink in inks])
