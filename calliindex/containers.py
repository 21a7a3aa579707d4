"""What a page is made of. Every step, from the finder to the answers, passes these along."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from calliindex.vocabulary import Role

Box = tuple[int, int, int, int]
"""(x, y, width, height) in a page's upright pixels."""

CROP_UP_TO = 512
"""Pixels. A larger picture may hold more than the one character that a glance shows."""

SAME_THING = 0.5
"""The intersection over union from which detection benchmarks take two boxes for one."""


class Direction(StrEnum):
    COLUMNS = "columns"
    """Top to bottom, and then right to left."""
    ROWS = "rows"
    """Left to right, and then top to bottom."""
    LEFTWARDS = "leftwards"
    """Right to left, as on a plaque."""


@dataclass
class Character:
    box: Box
    glyph: Any = field(default=None, compare=False, repr=False)
    """Its ink, if a step has found that already."""
    features: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """By the name of the model that made them."""


@dataclass(frozen=True)
class Line:
    characters: list[Character]


@dataclass(frozen=True)
class Region:
    role: Role
    box: Box
    direction: Direction = Direction.COLUMNS
    lines: list[Line] = field(default_factory=list)
    """A stamp has none."""

    @property
    def characters(self) -> Iterator[Character]:
        return (character for line in self.lines for character in line.characters)


@dataclass(frozen=True)
class Segmentation:
    """One page. Regions, lines and characters are in reading order."""

    width: int
    height: int
    is_cut: bool
    """Whether it is a page of writing, as opposed to a picture of one character."""
    regions: list[Region]
    turn: float = 0.0
    """Degrees anticlockwise that would set its writing upright. Boxes are not turned."""

    @property
    def characters(self) -> list[Character]:
        return [character for region in self.regions for character in region.characters]

    def having(self, role: Role) -> list[Character]:
        return [one for region in self.regions if region.role == role for one in region.characters]


def box_text(box: Box) -> str:
    return ",".join(map(str, box))


def parse_box(text: str) -> Box:
    x, y, width, height = map(int, text.split(","))
    return x, y, width, height


def centre(box: Box) -> tuple[float, float]:
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def area(box: Box) -> int:
    return box[2] * box[3]


def contains(box: Box, point: tuple[float, float]) -> bool:
    return 0 <= point[0] - box[0] <= box[2] and 0 <= point[1] - box[1] <= box[3]


def shared_area(one: Box, other: Box) -> int:
    width = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    height = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    return max(0, width) * max(0, height)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = shared_area(one, other)
    return shared / max(1, area(one) + area(other) - shared)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*((x, y, x + w, y + h) for x, y, w, h in boxes), strict=True)
    return min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops)
