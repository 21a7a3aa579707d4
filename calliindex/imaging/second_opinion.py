"""What the glyph network makes of the finder's boxes: which are writing, and which way is up."""

import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.detect import Candidates
from calliindex.imaging.layout.neighbours import nearest
from calliindex.networks.glyph import Opinions, Pose

Table = NDArray[np.float64]

_TURNED_ABOVE = 5.0
"""Log odds. The network met turned glyphs about a hundred times as often as a library does."""
_ALIKE_ERRORS = 0.2
"""The correlation between errors of pose on one page."""
_OCTAVE = 3.0
"""In finding neighbours, twice the size is as far away as this many characters."""


def quarter_turns(opinions: Opinions) -> int:
    """How many, anticlockwise, would set the writing upright."""
    count = float(opinions.writing.sum())
    if count < 0.5:
        return 0
    odds = (opinions.poses - opinions.poses[:, :1]).clip(-8, 8)
    evidence = opinions.writing @ odds / (1 + _ALIKE_ERRORS * max(0, count - 1))
    pose = int(evidence.argmax())
    return -pose % 4 if pose != Pose.MIRRORED and evidence[pose] > _TURNED_ABOVE else 0


def are_writing(found: Candidates, opinions: Opinions) -> NDArray[np.bool_]:
    """Writing comes in company: a worn character is believed among clear ones, and a clear mark
    is doubted among rubbish. Mirrored writing is taken for show-through."""
    if not len(found):
        return np.zeros(0, bool)
    near = _neighbours(found)
    own = belief(found.scores, opinions)
    mirrored = np.exp(opinions.poses[:, Pose.MIRRORED])
    shows_through = (mirrored[near].mean(axis=1) > 0.45) & (mirrored > 0.05) & (len(found) > 2)
    kept = (own + own[near].mean(axis=1) > 1) & ~shows_through
    return kept if (own[kept] > 0.9).sum() >= max(1, 0.1 * len(found)) else kept & False


def belief(scores: NDArray[np.float32], opinions: Opinions) -> Table:
    """The probability that each box holds a character, from both networks."""
    odds = 0.6 * _odds(opinions.writing) ** 0.7 * _odds(scores) ** 2
    return odds / (1 + odds)


def _odds(chances: NDArray[np.float32]) -> Table:
    return 1 / (1 - chances.astype(float).clip(1e-4, 1 - 1e-4)) - 1


def _neighbours(found: Candidates) -> NDArray[np.intp]:
    """(n, k): each box and the nearest ones of about its size."""
    centres = (found.boxes[:, :2] + found.boxes[:, 2:] / 2) / np.median(found.sides)
    points = np.column_stack([centres, _OCTAVE * np.log2(found.sides)])
    return nearest(points)[0]
