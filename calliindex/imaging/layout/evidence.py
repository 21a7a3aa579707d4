"""What the steps of the analysis know of a page, and the form of their findings."""

from dataclasses import dataclass
from typing import NamedTuple

from calliindex.containers import Direction
from calliindex.imaging.layout.frame import Course, Frame, Kind
from calliindex.imaging.layout.neighbours import Floats, Indices, median
from calliindex.vocabulary import STYLES, Role


@dataclass(frozen=True)
class Looks:
    """What each mark's ink says of it."""

    styles: Floats
    printed: Floats
    penned: Floats
    weights: Floats

    def share(self, members: Indices, *styles: str) -> float:
        columns = [STYLES.index(style) for style in styles]
        return float(self.styles[members][:, columns].sum()) / len(members)

    def kind(self, members: Indices) -> Kind:
        if median(self.printed[members]) > 0.5:
            return Kind.MODERN
        if self.share(members, "seal", "clerical") > 0.7:
            return Kind.ANCIENT
        return Kind.MODERN if self.penned[members].mean() > 0.5 else Kind.UNKNOWN


@dataclass(frozen=True)
class Page:
    """Lengths are in units of the main text's size."""

    centres: Floats
    sides: Floats
    looks: Looks
    course: Course

    def frame(self, direction: Direction) -> Frame:
        return Frame.of(self.centres, self.sides, direction, self.course.tilt)


class Part(NamedTuple):
    role: Role
    direction: Direction
    lines: list[Indices]
