"""Find the main text and its notes."""

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.evidence import Page, Part
from calliindex.imaging.layout.frame import Frame
from calliindex.imaging.layout.insertions import Filled, abreast, fill
from calliindex.imaging.layout.neighbours import Indices, median, nearest
from calliindex.imaging.layout.outsiders import Norm, are_main
from calliindex.imaging.layout.panels import panels
from calliindex.imaging.layout.sizes import FULL_SIZE
from calliindex.imaging.layout.tracing import trace
from calliindex.vocabulary import Role

_FAR = 4  # Characters. No blank that is left out of respect is as long.


def find_body(page: Page, members: Indices) -> list[Part]:
    course, frame = page.course, page.frame(page.course.direction)
    usual = median(frame.breadth[members[frame.size[members] >= 0.9]], 1.0)
    paired = abreast(frame, members, usual, course.spacing)
    is_full = (frame.size[members] >= FULL_SIZE) & ~paired[members]
    if not is_full.any():
        is_full = frame.size[members] >= FULL_SIZE * frame.size[members].max()
    found = panels(frame, _without_strays(frame, members[is_full], course.pitch), course)

    traced = []
    for panel, small in zip(found, _shared_out(frame, found, members[~is_full]), strict=True):
        size = max(1.0, median(frame.size[panel]))
        lines = trace(frame, panel, size, size * course.spacing)
        traced.append(fill(frame, lines, small, paired, course))
    norm = Norm.of(frame, page.looks, [one.line for filled in traced for one in filled])
    kept = []
    for filled in traced:
        main = are_main(frame, page, [one.line for one in filled], norm)
        if main.any():
            kept.append([one for one, is_main in zip(filled, main, strict=True) if is_main])
    return _parts(kept or traced, course.direction)


def _parts(found: list[list[Filled]], direction: Direction) -> list[Part]:
    parts = []
    for filled in found:
        lines = [one.line for one in filled]
        if direction == Direction.COLUMNS and 1 < len(lines) == sum(map(len, lines)):
            parts.append(Part(Role.MAIN, Direction.LEFTWARDS, [np.concatenate(lines)]))
        else:
            parts.append(Part(Role.MAIN, direction, lines))
    notes = [note for filled in found for one in filled for note in one.notes]
    last = found[-1][-1]
    # A signature is often written like a note, in the room left by the last line.
    signed = len(notes) == 1 and last.ends_in_a_note
    return parts + [Part(Role.COLOPHON if signed else Role.NOTE, direction, one) for one in notes]


def _without_strays(frame: Frame, members: Indices, pitch: float) -> Indices:
    """Leave out marks that stand far from the text, alone or two together."""
    if len(members) < 8:
        return members
    to_second = nearest(frame.points(members))[1][:, 2]
    strays = np.hypot(*to_second.T) > _FAR * np.maximum(frame.size[members], pitch)
    return members[~strays] if strays.mean() <= 0.25 else members


def _shared_out(frame: Frame, found: list[Indices], small: Indices) -> list[Indices]:
    """The small marks that are nearest to each panel."""
    if len(found) == 1:
        return [small]
    points, least, owner = frame.points(small), np.full(len(small), np.inf), np.zeros(len(small))
    for number, panel in enumerate(found):
        own = frame.points(panel)
        distance = np.abs(points - points.clip(own.min(axis=0), own.max(axis=0))).sum(axis=1)
        owner[distance < least] = number
        least = np.minimum(least, distance)
    return [small[owner == number] for number in range(len(found))]
