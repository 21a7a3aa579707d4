"""From a picture to its regions, lines and characters, with the glyph network's view of each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import (
    CROP_UP_TO,
    SAME_THING,
    Character,
    Line,
    Region,
    Segmentation,
    around,
    centre,
    contains,
    overlap,
)
from calliindex.imaging import halves, second_opinion
from calliindex.imaging.decode import Pixels
from calliindex.imaging.detect import Candidates, detect, glance
from calliindex.imaging.ink import GLYPH_SIZE, MARGIN, Glyph, find_ink, find_inks, redrawn
from calliindex.imaging.layout.analysis import Analysis, Marks, analyse
from calliindex.networks.glyph import Opinions, consult
from calliindex.networks.hand import stroke_width
from calliindex.vocabulary import Layout, Role

Segmented = tuple[Segmentation, Opinions]
"""The opinions are in the order of the characters."""

_MOST_PARTS = 3
_LIKELY, _SURE_STAMP, _SURE_BOX = 0.35, 0.4, 0.66  # Scores of the finder.
_DESKEW_FROM = 4  # Degrees. The glyph network is taught to ignore less.


@dataclass(frozen=True)
class _Inked:
    """Glyphs as they are once turned by `turn`."""

    glyphs: list[Glyph]
    opinions: Opinions
    turn: float = 0.0

    @classmethod
    def of(cls, glyphs: list[Glyph], degrees: float = 0.0, after: float = 0.0) -> Self:
        """These glyphs, which have been turned by `after` already, turned by so many degrees."""
        glyphs = [redrawn(one, degrees) for one in glyphs] if degrees else glyphs
        return cls(glyphs, consult([one.ink for one in glyphs]), after + degrees)

    def turned_by(self, degrees: float) -> Self:
        return self.of(self.glyphs, degrees, self.turn) if degrees else self

    def only(self, rows: NDArray[np.intp]) -> Self:
        return type(self)([self.glyphs[row] for row in rows], self.opinions[rows], self.turn)


def segment(pixels: Pixels, layout: Layout = Layout.AUTO) -> Segmented:
    if layout == Layout.CHARACTER:
        return _as_character(pixels, _whole(pixels))
    glanced = glance(pixels)
    if layout == Layout.PAGE:
        return _as_page(pixels, glanced, is_vouched=True)
    is_likely_one = max(pixels.shape[:2]) <= CROP_UP_TO and _shows_one(glanced)
    if is_likely_one and (whole := _one_character(pixels, glanced)):
        return _as_character(pixels, whole)
    page = _as_page(pixels, glanced)
    if not is_likely_one and len(page[0].characters) <= _MOST_PARTS:
        whole = _one_character(pixels, glanced)
        if whole and _is_better_whole(whole, page, glanced):
            return _as_character(pixels, whole)
    return page if page[0].regions else (replace(page[0], is_cut=False), page[1])


def _shows_one(glanced: Candidates) -> bool:
    """Perhaps beside much smaller ones, such as a gloss."""
    sides = glanced.sides[~glanced.is_stamp & (glanced.scores > _LIKELY)]
    return bool((sides > 0.45 * sides.max(initial=0)).sum() == 1)


def _is_better_whole(whole: _Inked, page: Segmented, glanced: Candidates) -> bool:
    """Whether the boxes are the one character, or its parts, as 日 and 月 are of 明."""
    parts, opinions = page[0].characters, page[1]
    if not parts or (len(parts) == 1 and overlap(parts[0].box, whole.glyphs[0].box) > SAME_THING):
        return True
    if _shows_one(glanced):
        seen = glanced.listed()[glanced.scores.argmax()]
        if all(contains(seen, centre(part.box)) for part in parts):
            return True
    is_doubtful = glanced.scores.max(initial=0) < _SURE_BOX
    return bool(is_doubtful and whole.opinions.legibility[0] > opinions.legibility.min() - 0.03)


def _one_character(pixels: Pixels, glanced: Candidates) -> _Inked | None:
    whole = _whole(pixels)
    return whole if second_opinion.is_one_character(pixels, glanced, whole.opinions) else None


def _whole(pixels: Pixels) -> _Inked:
    inked = _Inked.of([glyph] if (glyph := find_ink(pixels)) else [])
    return inked.turned_by(90 * second_opinion.quarter_turns(inked.opinions))


def _as_character(pixels: Pixels, whole: _Inked) -> Segmented:
    regions = [
        Region(Role.MAIN, glyph.box, lines=[Line([Character(glyph.box, glyph)])])
        for glyph in whole.glyphs
    ]
    height, width = pixels.shape[:2]
    return Segmentation(width, height, False, regions, whole.turn), whole.opinions


def _as_page(pixels: Pixels, glanced: Candidates, is_vouched: bool = False) -> Segmented:
    height, width = pixels.shape[:2]
    found, stamps, glyphs = _with_ink(pixels, detect(pixels, glanced))
    inked = _Inked.of(glyphs)
    if quarters := second_opinion.quarter_turns(inked.opinions):
        # The finder is at its best on upright writing.
        upright = np.rot90(pixels, quarters)
        again = detect(upright, glance(upright))
        back = _turned_boxes(again.boxes, upright.shape[1], upright.shape[0], -quarters)
        found, stamps, glyphs = _with_ink(pixels, replace(again, boxes=back))
        inked = _Inked.of(glyphs, 90 * quarters)
    rows = np.flatnonzero(~second_opinion.are_of_stamps(pixels, found, stamps, inked.opinions))
    rows = rows[second_opinion.are_writing(found[rows], inked.opinions[rows], is_vouched)]
    found, inked = found[rows], inked.only(rows)
    if not inked.turn:
        found, inked = _with_halves_made_whole(pixels, found, inked)

    analysis = _analysed(found, inked, width, height)
    order = [row for block in analysis.blocks for line in block.lines for row in line]
    inked = inked.only(np.array(order, np.intp))
    inked = inked.turned_by(round(analysis.skew) * (abs(analysis.skew) >= _DESKEW_FROM))
    boxes, in_order = found.listed(), iter(inked.glyphs)
    regions = [
        Region(
            block.role,
            around(boxes[row] for line in block.lines for row in line),
            block.direction,
            [Line([Character(boxes[row], next(in_order)) for row in line]) for line in block.lines],
        )
        for block in analysis.blocks
    ]
    for stamp in sorted(stamps[stamps.scores > _SURE_BOX * (not boxes)].listed(), reverse=True):
        # From afar, a whole rubbing looks like a stamp cut in white.
        if sum(contains(stamp, centre(box)) for box in boxes) <= max(4, len(boxes) / 3):
            regions.append(Region(Role.STAMP, stamp))
    return Segmentation(width, height, True, regions, inked.turn if order else 0.0), inked.opinions


def _with_ink(pixels: Pixels, found: Candidates) -> tuple[Candidates, Candidates, list[Glyph]]:
    """The boxes that hold ink, the stamps, and that ink."""
    stamps = found[found.is_stamp & (found.scores > _SURE_STAMP)]
    found = found[~found.is_stamp]
    glyphs = find_inks(pixels, found.listed())
    return found[np.flatnonzero(list(map(bool, glyphs)))], stamps, list(filter(None, glyphs))


def _with_halves_made_whole(
    pixels: Pixels, found: Candidates, inked: _Inked
) -> tuple[Candidates, _Inked]:
    better, gone = halves.wholes(pixels, found, inked.glyphs, inked.opinions)
    if not better:
        return found, inked
    boxes, glyphs = found.boxes.copy(), list(inked.glyphs)
    opinions = inked.opinions[np.arange(len(found))]
    for row, whole in better.items():
        boxes[row], glyphs[row] = whole.box, whole.glyph
        for column, own in zip(vars(opinions).values(), vars(whole.opinion).values(), strict=True):
            column[row] = own[0]
    kept = np.setdiff1d(np.arange(len(found)), np.array(list(gone), np.intp))
    return replace(found, boxes=boxes)[kept], _Inked(glyphs, opinions).only(kept)


def _turned_boxes(
    boxes: NDArray[np.int64], width: int, height: int, quarters: int
) -> NDArray[np.int64]:
    """Where they are once their picture has been turned anticlockwise."""
    x, y, w, h = boxes.T
    for _ in range(quarters % 4):
        x, y, w, h, width, height = y, width - x - w, h, w, height, width
    return np.column_stack([x, y, w, h])


def _analysed(found: Candidates, inked: _Inked, width: int, height: int) -> Analysis:
    quarters = round(inked.turn / 90)
    marks = Marks(
        _turned_boxes(found.boxes, width, height, quarters),
        np.exp(inked.opinions.styles),
        inked.opinions.printed,
        inked.opinions.penned,
        np.array([stroke_width(one.ink) for one in inked.glyphs]) / (GLYPH_SIZE - 2 * MARGIN),
    )
    return analyse(marks, *((height, width) if quarters % 2 else (width, height)))
