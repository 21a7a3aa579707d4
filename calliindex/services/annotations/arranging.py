"""Deriving a page's current boxes, roles and reading order from what was found and said."""

import cmath
import math
from collections.abc import Callable, Sequence

from sqlalchemy.orm import Session

from calliindex.containers import Box, Direction, area, centre, contains, parse_box, shared_area
from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline.staleness import Stale
from calliindex.store import features
from calliindex.store.models import Character, Page, Region
from calliindex.vocabulary import Field, Role

_ACROSS_LINES = 3
"""How much more than a step along a line a step across it counts, in choosing a neighbour."""


def arrange(session: Session, pages: Sequence[PageRows], stale: Stale) -> None:
    moved = []
    for rows in pages:
        for region in rows.regions:
            said = rows.said_of(region)
            region.box = said[Field.BOX].value if Field.BOX in said else region.found_box
            region.role = str(said[Field.ROLE].value) if Field.ROLE in said else region.found_role
        moved += _place_characters(session, rows, stale)
        _order(rows)
        for region in [
            one for one in rows.regions if not one.found_box and not rows.has_history(one)
        ]:
            rows.regions.remove(region)
            session.delete(region)
    features.discard(session, moved)


def _place_characters(session: Session, rows: PageRows, stale: Stale) -> list[int]:
    """Returns those whose features no longer show what is in their box."""
    # The finder's own regions hold their lines. Any other holds what lies in it.
    lined = {line.region for line in rows.lines}
    drawn = [one for one in rows.regions if Field.BOX in rows.said_of(one) or one not in lined]
    drawn = [one for one in drawn if rows.said_of(one)]
    moved = []
    for one in list(rows.characters):
        said, home = rows.said_of(one), one.line.region if one.line else None
        if one.has_displaced and not said:
            one.has_displaced = False
            stale.find_again(rows.page)
        text = said[Field.BOX].value if Field.BOX in said else one.found_box
        box = _clipped(parse_box(text), rows.page) if text else None
        region = _holder(drawn, box) or (home if home not in drawn else None)
        if region is None and home is None:
            region = _holder([each for each in lined if each not in drawn], box)
        if region is None and home and home.box is None and not said:
            box = None  # It went with its region.
        if bool(box) != one.is_present or (box and box != one.box):
            moved += [one.id] * one.is_encoded
            stale.removed([one])
            stale.regrouped(one)
            if box:
                stale.describe_again(rows.page)
            one.x, one.y, one.width, one.height = box or one.box
            one.is_present = bool(box)
        role = said[Field.ROLE].value if Field.ROLE in said else None
        one.assign(
            region_id=region.id if region and box else None,
            role=role or _role_of(region, rows) or one.found_role,
        )
        if one.is_main != (one.is_present and one.role == Role.MAIN):
            one.is_main = not one.is_main
            stale.recounted.add(one.image_id)
            stale.regrouped(one)
        if not one.found_box and not rows.has_history(one):
            rows.characters.remove(one)
            session.delete(one)
    return moved


def _clipped(box: Box, page: Page) -> Box | None:
    """A sheet can give a box before its page's size is known."""
    if not page.width:
        return box
    width, height = min(box[2], page.width - box[0]), min(box[3], page.height - box[1])
    return (box[0], box[1], width, height) if min(width, height) > 0 else None


def _role_of(region: Region | None, rows: PageRows) -> str | None:
    """A region that was only drawn, to label what is in it, changes no role."""
    return (
        region.role if region and (region.found_box or Field.ROLE in rows.said_of(region)) else None
    )


def _holder(regions: Sequence[Region], box: Box | None) -> Region | None:
    """The smallest region that has the box's centre in it."""
    boxed = [(parse_box(one.box), one) for one in regions if one.box]
    around = [(area(own), one.id, one) for own, one in boxed if box and contains(own, centre(box))]
    return min(around)[2] if around else None


def _order(rows: PageRows) -> None:
    """The finder's order, with each drawn or displaced character beside its nearest neighbour."""
    present = [one for one in rows.characters if one.is_present]
    ordered = sorted(filter(_is_where_found, present), key=lambda one: one.found_position or 0)
    directions = {region.direction for region in rows.regions}
    in_rows = bool(directions & {Direction.ROWS, Direction.LEFTWARDS})
    onwards = 1 if Direction.ROWS in directions else -1
    upright = cmath.rect(1, -math.radians(rows.page.turn))
    runs_across = in_rows != bool(round(rows.page.turn / 90) % 2)

    def reading(one: Character) -> tuple[float, float]:
        place = complex(*centre(one.box)) * upright
        return (place.imag, onwards * place.real) if in_rows else (-place.real, place.imag)

    for one in sorted(set(present) - set(ordered), key=lambda one: (*reading(one), one.id)):
        ordered.insert(_slot(one, ordered, reading, runs_across), one)
    for position, one in enumerate(ordered):
        one.assign(position=position)


def _slot(
    one: Character,
    ordered: Sequence[Character],
    reading: Callable[[Character], tuple[float, float]],
    runs_across: bool,
) -> int:
    across, along = reading(one)
    steps = [(other[0] - across, other[1] - along) for other in map(reading, ordered)]
    breadth = one.height if runs_across else one.width
    in_line = [at for at, step in enumerate(steps) if abs(step[0]) < breadth / 2]
    if not in_line:  # It begins a line, before the first that comes later.
        return next((at for at, step in enumerate(steps) if step[0] > 0), len(ordered))
    nearest = min(in_line, key=lambda at: _ACROSS_LINES * abs(steps[at][0]) + abs(steps[at][1]))
    return nearest + (steps[nearest][1] <= 0)


def _is_where_found(one: Character) -> bool:
    if one.found_position is None or one.found_box is None:
        return False
    return shared_area(one.box, parse_box(one.found_box)) > 0
