"""The reference writers' samples, each as it is and as other pens and scanners would give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.benchmarks.sheets import Sheets, samples_of
from calliindex.imaging.ink import find_inks

Inks = NDArray[np.uint8]

PLAIN = "plain"
PAGES, NAMES = "pen-pages", "pen-names"
CHANGES = ("thicker", "thinner", "coarser")
_BRUSH = (
    *("calligraphers", "running-dictionary", "cursive-masters"),
    *("standard-dictionary", "standard-works", "web-pages"),
)
_FEWEST, _MOST, _MOST_OF_A_FONT = 12, 60, 160  # Glyphs of a brush hand.
_WIDEST = 1.45  # The sheet's wider pen glyphs are two characters that were not cut apart.
_WELL_CUT = 0.7
_SCANNED = (64, 100)  # Pixels a side, as handwriting is at 300 dpi.


@dataclass(frozen=True)
class Sample:
    pool: str
    """A source and a script. Only writers of one pool are compared, since others differ anyway."""
    kind: str
    writer: str
    sitting: str
    condition: str
    """The medium, or what was done to the scan."""
    inks: Inks


def pen_pages(glyphs: Sheets, rng: np.random.Generator) -> Iterator[Sample]:
    """The sheet does not say who wrote each page, so each is its own writer's until paired."""
    glyphs = glyphs.where(glyphs.source == PAGES)
    for page in np.unique(glyphs.hand).tolist():
        inks = glyphs.inks(np.flatnonzero(glyphs.hand == page))
        is_single = inks.any(axis=1).sum(axis=1) < _WIDEST * inks.any(axis=2).sum(axis=1)
        inks, side = inks[is_single], int(rng.integers(*_SCANNED))
        if is_single.mean() < _WELL_CUT:  # Such pages look alike, whoever wrote them.
            continue
        for change in (PLAIN, *CHANGES):
            yield Sample(PAGES, "pen", page, page, change, _scanned(inks, side, change))


def pen_names(glyphs: Sheets, folder: Path) -> Iterator[Sample]:
    """Everybody wrote the same names, on paper, a tablet and two phones."""
    glyphs = glyphs.where(glyphs.source == NAMES)
    media = samples_of(folder / f"{NAMES}.tif", "train")
    for writer, medium in sorted(set(zip(glyphs.hand.tolist(), media.tolist(), strict=True))):
        inks = glyphs.inks(np.flatnonzero((glyphs.hand == writer) & (media == medium)))
        kind = "pen" if medium == "paper" else "screen"
        yield Sample(NAMES, kind, writer, medium, medium, _scanned(inks, 128, PLAIN))


def brush_hands(glyphs: Sheets, rng: np.random.Generator) -> Iterator[Sample]:
    """Few say which work a glyph is from, so two random halves stand for two sittings."""
    glyphs = glyphs.where(np.isin(glyphs.source, _BRUSH) & (glyphs.hand != ""))
    keys = glyphs.source + "/" + glyphs.style + "/" + glyphs.hand
    order = rng.permutation(len(keys))
    order = order[keys[order].argsort(kind="stable")]
    for rows in np.split(order, np.unique(keys[order], return_index=True)[1][1:]):
        if len(rows) < _FEWEST:
            continue
        source, style, writer = str(keys[rows[0]]).split("/", 2)
        most = _MOST_OF_A_FONT if source == "calligraphers" else _MOST
        side = int(rng.integers(*_SCANNED))
        for half, some in enumerate(np.array_split(rows[:most], 2)):
            for change in (PLAIN, str(rng.choice(CHANGES))):
                inks = _scanned(glyphs.inks(some), 128 if change == PLAIN else side, change)
                yield Sample(f"{source} {style}", style, writer, str(half), change, inks)


def _scanned(inks: Inks, side: int, change: str) -> Inks:
    """Each glyph on paper at that size, and then found by the ink network, as any user's is."""
    found = []
    for ink in inks:
        soft = cv2.resize(
            cv2.GaussianBlur(ink, (0, 0), 0.6), (side, side), None, 0, 0, cv2.INTER_AREA
        )
        mark = np.pad((soft > 110) * np.uint8(255), 8)
        if change == "thicker":
            mark = np.asarray(cv2.dilate(mark, np.ones((3, 3), np.uint8)), np.uint8)
        elif change == "thinner":
            mark = np.asarray(cv2.erode(mark, np.ones((2, 2), np.uint8)), np.uint8)
        elif change == "coarser":
            mark = np.asarray(cv2.resize(mark, None, None, 0.5, 0.5, cv2.INTER_AREA), np.uint8)
        x, y, w, h = cv2.boundingRect(mark)
        glyph = find_inks(255 - mark, [(x, y, w, h)])[0] if w else None
        found.append(glyph.ink if glyph else ink)
    return np.array(found)
