"""Laying a document's outlines over a stored page."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from calliindex.containers import Box, Direction, centre
from calliindex.errors import BadInputError
from calliindex.interchange.layout import Document, Element, Line, Mark, Outline, bounds, corners
from calliindex.store.models import Character, Page

_SAME_SHAPE = 0.02
"""How far two proportions may differ and still be one picture's, beyond rounding."""


class Placing:
    def __init__(self, document: Document, page: Page) -> None:
        self._page = page
        width, height = document.width, document.height
        if not (width and height):
            width, height = page.width, page.height
        slack = _SAME_SHAPE + 1 / min(page.width, page.height)
        if min(width, height) < 1 or abs(width * page.height / (height * page.width) - 1) > slack:
            raise BadInputError(
                f"it describes a picture of {width:g} x {height:g}, which is not the shape of "
                f"this {page.width} x {page.height} page"
            )
        self._scale = page.width / width, page.height / height
        size = document.marks.get(Mark.SIZE, f"{page.width},{page.height}")
        exported_width, exported_height = _numbers(size, 2)
        self._recorded_scale = (
            page.width / (exported_width or 1),
            page.height / (exported_height or 1),
        )
        is_as_exported = (width, height) == (exported_width, exported_height)
        self._rounding = 0 if is_as_exported else math.ceil(max(self._scale)) + 1

    def box(self, element: Element) -> Box | None:
        """None if it has no outline, or none of it is on the page."""
        return self._box(element.outline, self._scale) if element.outline else None

    def recorded(self, text: str | None) -> Box | None:
        """A box in a mark, which no editor rescales."""
        return self._box(corners(*_numbers(text, 4)), self._recorded_scale) if text else None

    def is_finders(self, element: Element) -> bool:
        """Whether its box is still the one that our finder gave it."""
        found, box = self.recorded(element.marks.get(Mark.FOUND)), self.box(element)
        if not (found and box):
            return False
        return all(abs(a - b) <= self._rounding for a, b in zip(found, box, strict=True))

    def members(
        self, lines: Sequence[Line], characters: Sequence[Character]
    ) -> dict[int, list[Character]]:
        """By a line's place, its characters in order. Outlines overlap, so the deepest counts."""
        import cv2

        centres = np.array([centre(one.box) for one in characters]).reshape(-1, 2)
        deepest: dict[int, tuple[float, int]] = {}
        for place, line in enumerate(lines):
            if not line.outline:
                continue
            polygon = (np.array(line.outline) * self._scale).astype(np.float32)
            is_near = ((centres >= polygon.min(0)) & (centres <= polygon.max(0))).all(1)
            for at in np.flatnonzero(is_near).tolist():
                depth = cv2.pointPolygonTest(polygon, centres[at].tolist(), measureDist=True)
                if depth >= 0:
                    deepest[at] = max(deepest.get(at, (depth, place)), (depth, place))
        held = defaultdict(list)
        for at, (_, place) in deepest.items():
            held[place].append(characters[at])
        return {place: self._in_order(lines[place], own) for place, own in held.items()}

    def _in_order(self, line: Line, members: list[Character]) -> list[Character]:
        _, _, width, height = bounds([centre(one.box) for one in members])
        is_turned = round(self._page.turn / 90) % 4
        is_stated = line.direction in (Direction.ROWS, Direction.LEFTWARDS)
        is_a_stored_line = len({one.line_id for one in members}) == 1 and members[0].line_id
        if is_turned or (width > height and is_a_stored_line and not is_stated):
            return sorted(members, key=lambda one: one.position)
        if height >= width:
            return sorted(members, key=lambda one: centre(one.box)[1])
        is_leftwards = line.direction in (Direction.LEFTWARDS, Direction.COLUMNS)
        return sorted(members, key=lambda one: centre(one.box)[0], reverse=is_leftwards)

    def _box(self, outline: Outline, scale: tuple[float, float]) -> Box | None:
        x, y, width, height = bounds(outline)
        left, top = max(0, round(x * scale[0])), max(0, round(y * scale[1]))
        right = min(self._page.width, round((x + width) * scale[0]))
        bottom = min(self._page.height, round((y + height) * scale[1]))
        return (left, top, right - left, bottom - top) if right > left and bottom > top else None


def _numbers(text: str, count: int) -> list[int]:
    parts = text.split(",")
    if len(parts) != count or not all(one.isdecimal() and len(one) < 10 for one in parts):
        raise BadInputError(f'its record "{text:.40}" is not {count} whole numbers')
    return list(map(int, parts))
