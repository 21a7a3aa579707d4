"""What the glyph network makes of the finder's boxes: which are writing, and which way is up.

Evidence is in log odds. Its weights are rounded from logistic regressions on the training book,
on pages composed of hands set aside, and on pictures without writing.
"""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.containers import CROP_UP_TO
from calliindex.imaging.decode import Pixels
from calliindex.imaging.detect import Candidates
from calliindex.imaging.layout.neighbours import nearest
from calliindex.networks.glyph import Opinions, Pose
from calliindex.networks.resize import resized

Table = NDArray[np.float64]

_TWO_TONES = 0.6
_PASTE = 0.62
_TURNED_ABOVE = 5.0
"""The network met turned glyphs about a hundred times as often as a library does."""
_ALIKE_ERRORS = 0.2
"""The correlation between errors of pose on one page."""
_OCTAVE = 3.0
"""In finding neighbours, twice the size is as far away as this many characters."""
_REACH = 3.5  # Characters.
_ENOUGH = 7.0
"""The evidence that a picture's clear characters must bring together; one alone seldom does."""
_UNSEEN = 0.2
"""The finder's score for what it did not box."""


def quarter_turns(opinions: Opinions) -> int:
    """How many, anticlockwise, would set the writing upright."""
    count = float(opinions.writing.sum())
    if count < 0.5:
        return 0
    odds = (opinions.poses - opinions.poses[:, :1]).clip(-8, 8)
    evidence = opinions.writing @ odds / (1 + _ALIKE_ERRORS * max(0, count - 1))
    pose = int(evidence.argmax())
    return -pose % 4 if pose != Pose.MIRRORED and evidence[pose] > _TURNED_ABOVE else 0


def are_writing(
    found: Candidates, opinions: Opinions, is_vouched: bool = False
) -> NDArray[np.bool_]:
    """Writing comes in company: a worn character is believed among clear ones, and a clear mark
    is doubted among rubbish. Mirrored writing is taken for show-through."""
    if not len(found):
        return np.zeros(0, bool)
    near, closeness = _neighbours(found)
    writing, boxed = _log_odds(opinions.writing), _log_odds(found.scores)
    own = 0.3 * writing + 2 * boxed - 0.6
    company = 2.2 * (closeness * np.tanh(own / 2)[near]).mean(axis=1)
    mirrored = np.exp(opinions.poses[:, Pose.MIRRORED])
    shows_through = (mirrored[near].mean(axis=1) > 0.45) & (mirrored > 0.05) & (len(found) > 2)
    kept = (own + company > 0) & (opinions.writing[near].mean(axis=1) > 0.3) & ~shows_through
    clear = np.minimum(writing, 3 * boxed + 1)[kept] - 1
    is_enough = 2 * clear.clip(0).sum() > _ENOUGH + 0.2 * len(found)
    return np.asarray(kept & (is_enough or is_vouched))


def are_of_stamps(
    pixels: Pixels, found: Candidates, stamps: Candidates, opinions: Opinions
) -> NDArray[np.bool_]:
    """Which boxes are a stamp's own characters, and not writing that it was pressed over.

    Ink changes red and green alike, and a stamp's paste mostly one of them. Seal characters in
    paste, on a page of ink, belong to a stamp that the finder has missed.
    """
    if pixels.ndim == 2 or not len(found):
        return np.zeros(len(found), bool)
    spreads = np.hstack(
        [cv2.meanStdDev(pixels[y : y + h, x : x + w])[1][:2] for x, y, w, h in found.listed()]
    )
    in_paste = spreads.min(axis=0) < _PASTE * spreads.max(axis=0)
    suspect = (np.exp(opinions.styles[:, 0]) > 0.3) & (in_paste.mean() < 0.4)
    centres = found.boxes[:, :2] + found.boxes[:, 2:] / 2
    for stamp in stamps.boxes:
        suspect |= (np.abs(centres - stamp[:2] - stamp[2:] / 2) < stamp[2:] / 2).all(axis=1)
    return np.asarray(in_paste & suspect)


def is_one_character(pixels: Pixels, glanced: Candidates, whole: Opinions) -> bool:
    """Whether a picture's ink, taken together, is writing.

    A crop is usually small and of two tones, and a painting or a photograph is neither.
    """
    if not len(whole.writing):
        return False
    boxed = glanced.scores[~glanced.is_stamp].max(initial=_UNSEEN)
    octaves = min(max(math.log2(max(pixels.shape[:2]) / 128), -1), 1.5)
    evidence = 0.7 * _log_odds(whole.writing[0]) + 1.4 * _log_odds(boxed) - 2 * octaves
    # The picture's plainness takes off less than 2, so most crops need not have it measured.
    return bool(
        evidence > 5 or evidence + 2 * _log_odds(np.clip(_separability(pixels), 0.3, 0.97)) > 3
    )


def looks_like_a_crop(pixels: Pixels) -> bool:
    return max(pixels.shape[:2]) <= CROP_UP_TO and _separability(pixels) > _TWO_TONES


def _separability(pixels: Pixels) -> float:
    """The share of the variance of grey that two tones explain (Otsu, 1979)."""
    grey = cv2.cvtColor(resized(pixels, 64, 64), cv2.COLOR_RGB2GRAY)
    light = grey > cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[0]
    if light.all() or not light.any():
        return 0.0
    return float(light.var() * (np.mean(grey[light]) - np.mean(grey[~light])) ** 2 / grey.var())


def _log_odds(chances: ArrayLike) -> Table:
    bounded = np.clip(np.asarray(chances, float), 1e-3, 1 - 1e-3)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _neighbours(found: Candidates) -> tuple[NDArray[np.intp], Table]:
    """(n, k): each box and the nearest ones of about its size, and from 1 to 0 how near."""
    typical = np.median(found.sides)
    centres = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) / typical
    near, steps = nearest(np.column_stack([centres, _OCTAVE * np.log2(found.sides)]))
    steps[..., :2] *= typical / found.sides[near, None]
    return near, np.exp(-(steps**2).sum(axis=2) / _REACH**2)
