"""Tell colophons and captions from the main text."""

from dataclasses import dataclass

import numpy as np

from calliindex.imaging.layout.frame import Frame
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, median, nearest
from calliindex.vocabulary import STYLES, Role

_SMALLER = 0.74  # Of the text's size. The lines of one text vary by less, even in cursive.
_FAR = 4  # Characters. No blank that is left out of respect is as long.
_PEN = 0.048  # Stroke width over size.
_ANCIENT = [STYLES.index("seal"), STYLES.index("clerical")]

# How easily one style passes for another, in the order of STYLES.
_KINSHIP = np.array(
    [
        [1.0, 0.2, 0.0, 0.0, 0.0],
        [0.2, 1.0, 0.2, 0.0, 0.0],
        [0.0, 0.2, 1.0, 0.8, 0.0],
        [0.0, 0.0, 0.8, 1.0, 1.0],
        [0.0, 0.0, 0.0, 1.0, 1.0],
    ]
)


@dataclass(frozen=True)
class Looks:
    """What each mark's ink says of it."""

    styles: Floats
    printed: Floats
    weights: Floats

    def are_printed(self, members: Indices) -> bool:
        return median(self.printed[members]) > 0.5

    def are_modern(self, members: Indices) -> bool:
        """Whether they are print or pen writing. Seal script can be as thin as a pen's line."""
        ancient = self.styles[members][:, _ANCIENT].sum() > 0.5 * len(members)
        return self.are_printed(members) or (median(self.weights[members]) < _PEN and not ancient)


def are_main(frame: Frame, looks: Looks, lines: list[Indices], by_script: bool) -> Flags:
    """Which of a panel's lines, given in reading order, are its text and no addition to it."""
    counts = np.array([len(line) for line in lines])
    starts, members = np.cumsum(counts) - counts, np.concatenate(lines)

    def means(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values[members], starts) / counts)

    # By area, so that a few characters that are small by nature count for little.
    size = means(frame.size**3) / means(frame.size**2)
    tops = frame.along[members[starts]]
    runs_on = (counts < 3) & (tops < median(tops) + 0.7)  # The text's last character or two.
    small = (size < _SMALLER * min(1.1, float(size.max()))) & ~runs_on
    printed = (means(looks.printed) > 0.6) & (counts > 2) & (looks.printed[members].mean() < 0.35)
    main = ~(_outer(small | printed, counts) | (small & printed))
    if by_script and main.any():
        text = np.concatenate([line for line, kept in zip(lines, main, strict=True) if kept])
        script = (frame.size[text] ** 2 @ looks.styles[text]).argmax()
        foreign = (means(looks.styles @ _KINSHIP[script]) < 0.25) & (counts > 2)
        outer = _outer(foreign | ~main, counts)
        # Two scripts in alternate columns are one work.
        if counts[foreign & ~outer].sum() < 0.15 * counts[~outer].sum():
            main &= ~outer
    return main if main.any() else ~main


def _outer(odd: Flags, counts: Indices) -> Flags:
    """The runs at either end that are mostly odd, so that one misjudged line does not end them."""
    outer = np.zeros(len(odd), bool)
    if odd.any():
        votes = np.where(odd, counts, -2 * counts)
        for step in (1, -1):
            total = np.concatenate([[0], np.cumsum(votes[::step])])
            outer[::step][: total.argmax()] = True
    return outer


def are_strays(centres: Floats, sizes: Floats, reach: float) -> Flags:
    """Marks that stand far from a text, alone or two together."""
    if len(centres) < 8:
        return np.zeros(len(centres), bool)
    distance = np.hypot(*nearest(centres)[1][:, 2].T)
    strays = distance > _FAR * np.maximum(sizes, reach)
    return strays if strays.mean() <= 0.25 else np.zeros(len(centres), bool)


def added_role(looks: Looks, members: Indices, size: float, like_text: bool) -> Role:
    """The role of writing outside the text. `like_text` is for lines as a writer would add them."""
    if not like_text or len(members) < 2 or looks.are_printed(members):
        return Role.CAPTION
    # A signature is short and may be tiny. What is both tiny and fine is a publisher's.
    if size < 0.25 and (len(members) < 3 or looks.are_modern(members)):
        return Role.CAPTION
    return Role.COLOPHON
