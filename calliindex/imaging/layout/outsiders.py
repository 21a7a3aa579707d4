"""Lines of nearly full size that are no part of the text: colophons, signatures and labels."""

from dataclasses import dataclass

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.evidence import Looks, Page
from calliindex.imaging.layout.frame import Frame
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, median
from calliindex.imaging.layout.sizes import unevenness

_SMALLER = 0.72  # Of the text's size. The lines of one text vary by less, even in cursive.
_AS_LARGE = 0.85
_SHORT = 2  # Characters. So few say little of a line's size or script.

# How easily one style passes for another, in the order of `vocabulary.STYLES`.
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
class Norm:
    """What the main text is like."""

    script: int
    by_hand: bool
    """Whether hardly any of it looks like type. Some of a woodblock's lines always do."""

    @classmethod
    def of(cls, frame: Frame, looks: Looks, lines: list[Indices]) -> "Norm":
        members = np.concatenate(lines)
        # A work comes before its colophons, so of two scripts the earlier counts for more.
        weights = frame.size[members].clip(0, 1.2) ** 2 * np.linspace(3, 1, len(members))
        script = int((weights @ looks.styles[members]).argmax())
        printed = np.sort(looks.printed[members])
        return cls(script, bool(printed[2 * len(printed) // 3] < 0.15))


def are_main(frame: Frame, page: Page, lines: list[Indices], norm: Norm) -> Flags:
    """Which of a panel's lines, given in reading order, are its text and no addition to it."""
    counts = np.array([len(line) for line in lines])
    starts, members = np.cumsum(counts) - counts, np.concatenate(lines)

    def means(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, starts) / counts)

    # By area, so that a few characters that are small by nature count for little.
    size = means(frame.size[members] ** 3) / means(frame.size[members] ** 2)
    top, short = median(frame.along[members[starts]]), counts <= _SHORT
    depth = frame.along[members[starts + counts - 1]] - top
    runs_on = short & (depth < (counts - 0.4) * page.course.pitch)  # The text's last characters.
    chance = unevenness(frame.size, lines) / np.sqrt(counts)  # In a short line of a free hand.
    small = (size < np.minimum(_SMALLER, 0.85 - 2 * chance)) & ~runs_on
    printed = (means(page.looks.printed[members]) > 0.6) & ~short & norm.by_hand
    odd = small | printed
    if len(lines) > 2 and median(counts) > _SHORT:
        steps = np.diff(means(frame.across[members]))[[0, -1]] / page.course.spacing
        adrift = (np.abs(steps - 1) > 0.2) | (size[[0, -1]] < 0.85)
        odd[[0, -1]] |= (short & (depth > 2.5 * page.course.pitch))[[0, -1]] & adrift
    main: Flags = ~(_outer(odd, counts) | (small & printed))
    if page.course.direction == Direction.COLUMNS:
        kin = means(page.looks.styles[members] @ _KINSHIP[norm.script])
        # Beside a text whose own script is unclear, it takes more to look foreign.
        foreign = (kin < min(0.25, kin.max() / 3)) & (counts > _SHORT + 1)
        # As large as the text and nearly as long, it is the work's second script.
        if counts[foreign & (size > _AS_LARGE)].sum() > 0.4 * counts.sum():
            foreign &= size <= _AS_LARGE
        outer = _outer(foreign | ~main, counts)
        # Two scripts in alternate columns are one work.
        if counts[foreign & ~outer].sum() <= 0.15 * counts[~outer].sum():
            main &= ~outer
    return main


def _outer(odd: Flags, counts: Indices) -> Flags:
    """The runs at either end that are mostly odd, so that one misjudged line does not end them."""
    outer = np.zeros(len(odd), bool)
    if odd.any():
        votes = np.where(odd, counts, -2 * counts)
        for step in (1, -1):
            total = np.concatenate([[0], np.cumsum(votes[::step])])
            outer[::step][: total.argmax()] = True
    return outer
