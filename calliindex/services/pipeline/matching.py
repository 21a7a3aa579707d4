"""Storing a new segmentation over an old one, so that ids last and people's work stays put."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from calliindex import containers
from calliindex.containers import SAME_THING, Box, Segmentation, around, box_text, parse_box
from calliindex.services.annotations.page_rows import PageRows
from calliindex.store.models import Character, Line, Region
from calliindex.vocabulary import Field

_BLOCK = 256  # New boxes compared at a time, since a page may have thousands.
_COVERED = 0.5
"""A new box gives way to a person's if they share this much of the smaller."""


def store_segmentation(session: Session, rows: PageRows, found: Segmentation) -> None:
    """Update what was found. `arrange` then derives the current boxes, roles and order."""
    page = rows.page
    # A corrected text has shown that what was taken for one character is several.
    is_opened = page.found_by is None and found.is_cut and not page.is_cut
    page.width, page.height, page.is_cut = found.width, found.height, found.is_cut
    page.turn = found.turn
    regions = _regions(session, rows, found.regions)
    lines = _lines(rows, list(zip(regions, found.regions, strict=True)))
    session.add_all(lines)
    sightings = [
        (character.box, region.role.value, row)
        for row, (region, line) in zip(
            lines,
            ((region, line) for region in found.regions for line in region.lines),
            strict=True,
        )
        for character in line.characters
    ]
    pinned = [
        one
        for one in rows.characters
        if (said := rows.said_of(one)) and (Field.BOX in said or not is_opened)
    ]
    _characters(session, rows, sightings, pinned)
    for line in set(rows.lines) - set(lines):
        session.delete(line)
    rows.lines = lines


def _regions(session: Session, rows: PageRows, found: Sequence[containers.Region]) -> list[Region]:
    old = [one for one in rows.regions if one.found_box]
    pairs = pair_boxes([one.box for one in found], [parse_box(str(one.found_box)) for one in old])
    regions = []
    for position, one in enumerate(found):
        row = old[pairs[position]] if position in pairs else Region(page_id=rows.page.id)
        row.position, row.direction = position, one.direction.value
        if not rows.said_of(row):
            row.found_box, row.found_role = box_text(one.box), one.role.value
        if position not in pairs:
            row.box, row.role = row.found_box, one.role.value
        regions.append(row)
    session.add_all(regions)
    for row in set(old) - set(regions):
        if not rows.has_history(row):
            rows.regions.remove(row)
            session.delete(row)
        elif not rows.said_of(row):
            row.found_box = None
    rows.regions += [row for row in regions if row not in old]
    return regions


def _lines(rows: PageRows, regions: list[tuple[Region, containers.Region]]) -> list[Line]:
    found = [
        (row, around(one.box for one in line.characters))
        for row, region in regions
        for line in region.lines
    ]
    pairs = pair_boxes([box for _, box in found], [parse_box(line.box) for line in rows.lines])
    lines = []
    for position, (region, box) in enumerate(found):
        line = rows.lines[pairs[position]] if position in pairs else Line(page_id=rows.page.id)
        line.region, line.position, line.box = region, position, box_text(box)
        lines.append(line)
    return lines


def _characters(
    session: Session, rows: PageRows, found: list[tuple[Box, str, Line]], pinned: list[Character]
) -> None:
    boxes = [box for box, *_ in found]
    loose = [one for one in rows.characters if one.found_box and one not in pinned]
    taken: set[int] = set()
    for one in pinned:
        drawn = rows.said_of(one).get(Field.BOX)
        theirs = filter(None, [one.found_box, drawn.value if drawn else None])
        shares = _shares(boxes, list(map(parse_box, theirs)), of_smaller=True)
        covered = np.flatnonzero(shares.max(axis=1, initial=0) > _COVERED).tolist()
        taken.update(covered)
        one.has_displaced = any(box_text(boxes[at]) != one.found_box for at in covered)
        one.found_position, one.line = (
            (covered[0], found[covered[0]][2]) if covered else (None, None)
        )
    free = [position for position in range(len(found)) if position not in taken]
    pairs = pair_boxes([boxes[at] for at in free], [parse_box(str(one.found_box)) for one in loose])
    for place, position in enumerate(free):
        one = loose[pairs[place]] if place in pairs else rows.add_character(session)
        box, one.found_role, one.line = found[position]
        one.found_box, one.found_position = box_text(box), position
    matched = set(pairs.values())
    for place, one in enumerate(loose):
        if place not in matched:
            one.found_box = one.found_position = one.line = None


def coinciding(new: Sequence[Box], old: Sequence[Box]) -> NDArray[np.bool_]:
    """(new, old): whether two boxes are around one thing, however tightly each is drawn."""
    found = np.zeros((len(new), len(old)), bool)
    for start in range(0, len(new), _BLOCK):
        found[start : start + _BLOCK] = _shares(new[start : start + _BLOCK], old, True) > _COVERED
    return found


def pair_boxes(new: Sequence[Box], old: Sequence[Box]) -> dict[int, int]:
    """For new boxes, the old box that each continues. The closest fits are paired first."""
    pairs: dict[int, int] = {}
    used: set[int] = set()
    close: list[tuple[float, int, int]] = []
    for start in range(0, len(new) if old else 0, _BLOCK):
        shares = _shares(new[start : start + _BLOCK], old)
        close += [
            (-shares[a, b], start + a, b) for a, b in np.argwhere(shares >= SAME_THING).tolist()
        ]
    for _, row, column in sorted(close):
        if row not in pairs and column not in used:
            pairs[row] = column
            used.add(column)
    return pairs


def _shares(
    new: Sequence[Box], old: Sequence[Box], of_smaller: bool = False
) -> NDArray[np.float32]:
    """(new, old): the area that two boxes share, over their union or the smaller of them."""
    one = np.array(new, np.float32).reshape(-1, 1, 4)
    other = np.array(old, np.float32).reshape(1, -1, 4)
    ends = np.minimum(one[..., :2] + one[..., 2:], other[..., :2] + other[..., 2:])
    shared = (ends - np.maximum(one[..., :2], other[..., :2])).clip(0).prod(axis=2)
    areas = one[..., 2:].prod(axis=2), other[..., 2:].prod(axis=2)
    whole = np.minimum(*areas) if of_smaller else areas[0] + areas[1] - shared
    return np.asarray(shared / whole.clip(1), np.float32)
