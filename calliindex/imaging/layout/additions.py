"""Group the writing outside the main text, and tell colophons from captions."""

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.evidence import Page, Part
from calliindex.imaging.layout.frame import Frame, find_course
from calliindex.imaging.layout.insertions import LEAST_NOTE
from calliindex.imaging.layout.neighbours import Floats, Indices, clusters, median
from calliindex.imaging.layout.tracing import trace
from calliindex.vocabulary import Role

_TOGETHER = 2.4  # Characters. The lines of one colophon or caption are closer than this.
_MANY_GLOSSES = 6
_TINY = 0.27  # Of the text's size. Most writing that is smaller is a publisher's.
_SMALLEST_SIGNATURE = 0.1
_CLOTTED = 0.135  # Stroke width over size, which only print too small for its scan reaches.


def find_additions(page: Page, members: Indices, text: list[Indices]) -> list[Part]:
    """Arrange the marks that are left, given the marks of each panel of the main text."""
    if not len(members):
        return []
    frames = {way: page.frame(way) for way in (Direction.COLUMNS, Direction.ROWS)}
    usual = Direction.ROWS if page.course.direction == Direction.ROWS else Direction.COLUMNS
    frame = frames[usual]
    extents = np.array([_extent(frame, panel) for panel in text])
    found = clusters(page.centres[members], frame.size[members], _TOGETHER)
    groups = sorted((members[one] for one in found), key=lambda one: frame.across[one].min())
    glosses = [group for group in groups if len(group) == 1]
    glossed = len(glosses) >= _MANY_GLOSSES

    parts = []
    for group in groups:
        if len(group) > 1:
            size = median(frame.size[group])
            way = _direction(page, group, size)
            role = _role(page, frame, group, extents) if way == usual else Role.CAPTION
            parts.append(Part(role, way, trace(frames[way], group, size)))
        elif not glossed:
            parts.append(Part(Role.CAPTION, usual, [group]))
    if glossed:
        group = np.concatenate(glosses)
        parts.append(Part(Role.CAPTION, usual, trace(frame, group, median(frame.size[group]))))
    return parts


def _extent(frame: Frame, members: Indices) -> tuple[float, float, float]:
    """Where the first and last lines are, and where lines end."""
    across = frame.across[members]
    return across.min(), across.max(), frame.along[members].max()


def _direction(page: Page, group: Indices, size: float) -> Direction:
    centres = page.centres[group]
    wide, tall = centres.max(axis=0) - centres.min(axis=0)
    if len(group) < 6 or min(wide, tall) < min(1.5 * size, max(wide, tall) / 2):
        return Direction.ROWS if wide > tall else Direction.COLUMNS
    course = find_course(centres / size, page.sides[group] / size, page.looks.kind(group))
    return Direction.COLUMNS if course.direction == Direction.COLUMNS else Direction.ROWS


def _role(page: Page, frame: Frame, group: Indices, extents: Floats) -> Role:
    """The role of lines that run the same way as the text."""
    size, printed = median(frame.size[group]), page.looks.printed[group].mean()
    first, last, _ = _extent(frame, group)
    # A margin, because the ends of the first and last lines are where a writer signs.
    inside = (extents[:, 0] + 0.3 < first) & (last < extents[:, 1] - 0.3)
    amid = (inside & (frame.along[group].min() < extents[:, 2] - 0.5)).any()
    if amid and (last - first < 2 * page.course.spacing or size < _TINY):
        in_columns = page.course.direction == Direction.COLUMNS
        return Role.NOTE if in_columns and size >= LEAST_NOTE else Role.CAPTION
    if size >= _TINY:
        return Role.CAPTION if printed > 0.25 else Role.COLOPHON
    legible = size >= _SMALLEST_SIGNATURE and median(page.looks.weights[group]) < _CLOTTED
    if len(group) < 3 or printed > 0.1 or not legible:
        return Role.CAPTION
    # The signature on a plaque is always tiny. Elsewhere it must show that it is not type.
    by_hand = (
        page.course.direction == Direction.LEFTWARDS
        or page.looks.share(group, "semi-cursive", "cursive") > 0.7
        or median(np.abs(frame.size[group] / size - 1)) > 0.1
    )
    return Role.COLOPHON if by_hand else Role.CAPTION
