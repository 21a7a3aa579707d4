"""Small marks inside the lines: characters that are small by nature, and interlinear notes."""

from dataclasses import dataclass, field

import numpy as np

from calliindex.imaging.layout.frame import Frame
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, grouped, median, nearest
from calliindex.imaging.layout.sizes import FULL_SIZE

_LEAST = 0.27  # Of the text's size. Below it are glosses, punctuation and specks.
_LEAST_AT_AN_END = 0.42  # Page numbers and the like stand just beyond the ends of lines.
_NARROW = 0.75  # Of a line's breadth. The two columns of a note share one line.
_ON_AXIS = 0.35
_LONG_RUN = 3  # So many small characters in a row are meant to be small.


@dataclass
class Filled:
    """A line with its small characters, and its notes, each a list of sub-columns."""

    line: Indices
    notes: list[list[Indices]] = field(default_factory=list)


def abreast(frame: Frame, members: Indices, breadth: float) -> Flags:
    """Which marks share a line's breadth with another, as in a note or a caption across it."""
    flags = np.zeros(len(frame.size), bool)
    narrow = members[frame.breadth[members] < _NARROW * breadth]
    if len(narrow) > 1:
        found, steps = nearest(frame.points(narrow))
        size, aside = frame.size[narrow], np.abs(steps[..., 1])
        alike = (size[found] < 1.8 * size[:, None]) & (size[:, None] < 1.8 * size[found])
        level = np.abs(steps[..., 0]) < 0.6 * frame.length[narrow, None]
        beside = (aside > 0.6 * frame.breadth[narrow, None]) & (aside < 0.8 * breadth)
        flags[narrow] = (alike & level & beside).any(axis=1)
    return flags


def fill(
    frame: Frame, lines: list[Indices], small: Indices, paired: Flags, pitch: float, notes: bool
) -> list[Filled]:
    """Give each line those of the small marks that belong to it."""
    filled = [Filled(line) for line in lines]
    small = small[frame.size[small] >= _LEAST]
    if not len(small):
        return filled
    small = small[np.argsort(frame.along[small], kind="stable")]
    owner, offset = _owners(frame, lines, small)
    inside = np.flatnonzero(np.abs(offset) < 0.55)
    # Glosses come with nearly every character; small characters are the exception.
    glossed = (frame.size[small[inside]] < 0.5).sum() > max(3, 0.6 * sum(map(len, lines)))
    for own in grouped(inside, owner[inside]):
        one = filled[owner[own[0]]]
        places, halves = frame.along[one.line], frame.length[one.line] / 2
        slots = np.searchsorted(places, frame.along[small[own]])
        joined = [one.line]
        for run in grouped(own, slots):
            slot = int(np.searchsorted(places, frame.along[small[run[0]]]))
            start = places[slot - 1] + 0.7 * halves[slot - 1] if slot else -np.inf
            end = places[slot] - 0.7 * halves[slot] if slot < len(places) else np.inf
            run = run[_in_the_gap(frame, small[run], start, end, pitch)]
            marks, offsets, at_an_end = small[run], offset[run], np.isinf(end - start)
            if notes and _is_a_note(frame, marks, offsets, paired, at_an_end):
                middle = (offsets.min() + offsets.max()) / 2 if paired[marks].any() else np.inf
                halves_of_it = marks[offsets < middle], marks[offsets >= middle]
                one.notes.append([half for half in halves_of_it if len(half)])
            else:
                least = 0.5 if glossed else _LEAST_AT_AN_END if at_an_end else _LEAST
                joined.append(
                    _characters(frame, marks, offsets, paired, least, notes and at_an_end)
                )
        line = np.concatenate(joined)
        one.line = line[np.argsort(frame.along[line], kind="stable")]
    return filled


def _owners(frame: Frame, lines: list[Indices], small: Indices) -> tuple[Indices, Floats]:
    """The line whose axis passes nearest to each mark, and the mark's offset from it."""
    axes = np.array([frame.across[line].sum() / len(line) for line in lines])
    owner = np.searchsorted((axes[1:] + axes[:-1]) / 2, frame.across[small])
    offset = np.empty(len(small))
    for own in grouped(np.arange(len(small)), owner):
        line, marks = lines[owner[own[0]]], small[own]
        axis = np.interp(frame.along[marks], frame.along[line], frame.across[line])
        offset[own] = frame.across[marks] - axis
    return owner, offset


def _in_the_gap(frame: Frame, marks: Indices, start: float, end: float, pitch: float) -> Flags:
    """Those between two characters, or that carry on from a line's end without a break."""
    along = frame.along[marks]
    inside = (along > start) & (along < end)
    if np.isinf(end):
        inside &= np.logical_and.accumulate(np.diff(along, prepend=start) < 1.3 * pitch)
    elif np.isinf(start):
        inside &= np.logical_and.accumulate(np.diff(along, append=end)[::-1] < 1.3 * pitch)[::-1]
    return inside


def _is_a_note(
    frame: Frame, marks: Indices, offsets: Floats, paired: Flags, at_an_end: bool
) -> bool:
    if len(marks) < 2:
        return False
    pairs, size = paired[marks], median(frame.size[marks])
    if not pairs.any():
        return not at_an_end and len(marks) > _LONG_RUN and size < 0.5
    if size < 0.33 or pairs.mean() < 0.5 or abs(offsets.min() + offsets.max()) > 0.5:
        return False
    if np.ptp(frame.along[marks]) > 0.6 * median(frame.length[marks]):
        return True
    # One pair may be the halves of a character, or a part of a caption under the text.
    return len(marks) == 2 and size < 0.75 and not at_an_end


def _characters(
    frame: Frame, marks: Indices, offsets: Floats, paired: Flags, least: float, may_sign: bool
) -> Indices:
    size = frame.size[marks]
    alone = ~paired[marks] & (np.abs(offsets) < _ON_AXIS) & (size >= least)
    if may_sign and len(marks) >= _LONG_RUN and median(size) < FULL_SIZE:
        return marks[:0]
    halves = paired[marks] & (frame.length[marks] >= 0.75) & (len(marks) <= _LONG_RUN)
    return marks[alone | halves]
