"""Small marks inside the lines: characters that are small by nature, and interlinear notes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from calliindex.containers import Direction
from calliindex.imaging.layout.frame import Course, Frame
from calliindex.imaging.layout.neighbours import Flags, Floats, Indices, grouped, median, nearest
from calliindex.imaging.layout.sizes import FULL_SIZE, unevenness

LEAST_NOTE = 0.33
"""Of the text's size. Two columns of anything smaller would not fill a line."""

_LEAST = 0.27  # Below it are glosses, punctuation and specks.
_LEAST_AT_AN_END = 0.42  # Page numbers and the like stand just beyond the ends of lines.
_GLOSS = 0.5  # The largest.
_NARROW = 0.75  # Of a line's breadth. The two columns of a note share one line.
_IN_LINE = 0.6  # How far a note's columns may be from the axis of their line.
_ON_AXIS = 0.35
_LONG_RUN = 3  # So many small characters in a row are meant to be small.


@dataclass
class Filled:
    """A line with its small characters, and its notes, each a list of sub-columns."""

    line: Indices
    notes: list[list[Indices]] = field(default_factory=list)
    ends_in_a_note: bool = False


@dataclass(frozen=True)
class _Run:
    """The small marks between two characters of a line, or just beyond one of its ends."""

    marks: Indices
    offsets: Floats
    paired: Flags
    at_start: bool
    at_end: bool

    @property
    def is_outside(self) -> bool:
        return self.at_start or self.at_end


def abreast(frame: Frame, members: Indices, breadth: float, spacing: float) -> Flags:
    """Which marks share a line's breadth with another, as in a note or a caption across it."""
    flags = np.zeros(len(frame.size), bool)
    narrow = members[frame.breadth[members] < _NARROW * breadth]
    if len(narrow) < 2:
        return flags
    found, steps = nearest(frame.points(narrow))
    ahead, aside = np.abs(steps[..., 0]), np.abs(steps[..., 1])
    ratio, length = frame.size[narrow][found] / frame.size[narrow, None], frame.length[narrow, None]
    # A note spreads over the room between the rules, which may be well over a character's breadth.
    widest = np.clip(0.62 * spacing, 0.8 * breadth, 1.1 * breadth)
    beside = (ahead < 0.6 * length) & (aside > 0.6 * frame.breadth[narrow, None]) & (aside < widest)
    paired = (beside & (ratio < 1.8) & (ratio > 1 / 1.8)).any(axis=1)
    # One column of a note is often a character longer than the other.
    under = (ahead < 1.8 * length) & (aside < 0.15 * breadth) & (ratio < 1.35) & (ratio > 1 / 1.35)
    flags[narrow] = paired | (under & paired[found]).any(axis=1)
    return flags


def fill(
    frame: Frame, lines: list[Indices], small: Indices, paired: Flags, course: Course
) -> list[Filled]:
    """Give each line those of the small marks that belong to it."""
    filled = [Filled(line) for line in lines]
    small = small[frame.size[small] >= _LEAST]
    if not len(small):
        return filled
    small = small[np.argsort(frame.along[small], kind="stable")]
    owner, offset = _owners(frame, lines, small)
    inside = np.flatnonzero(np.abs(offset) < _IN_LINE)
    # The freer the hand, the smaller its characters get without meaning anything by it.
    natural = min(max(0.68 - 1.2 * unevenness(frame.size, lines), LEAST_NOTE), FULL_SIZE)
    # Glosses come with nearly every character; small characters are the exception.
    singles = (frame.size[small[inside]] < _GLOSS) & ~paired[small[inside]]
    glossed = natural > _LEAST_AT_AN_END and singles.sum() > max(3, 0.5 * sum(map(len, lines)))
    in_columns = course.direction == Direction.COLUMNS
    for own in grouped(inside, owner[inside]):
        one = filled[owner[own[0]]]
        joined = [one.line]
        for run in _runs(frame, one.line, small[own], offset[own], paired, course.pitch):
            if in_columns and (note := _note(frame, run, natural)):
                one.notes.append(note)
                one.ends_in_a_note = run.at_end
            elif not (in_columns and _is_a_signature(frame, run, natural)):
                least = min(natural, _LEAST_AT_AN_END) if run.is_outside else _LEAST
                joined.append(_characters(frame, run, _GLOSS if glossed else least))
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


def _runs(
    frame: Frame, line: Indices, marks: Indices, offsets: Floats, paired: Flags, pitch: float
) -> Iterator[_Run]:
    places, halves = frame.along[line], frame.length[line] / 2
    slots = np.searchsorted(places, frame.along[marks])
    for run in grouped(np.arange(len(marks)), slots):
        slot, along = slots[run[0]], frame.along[marks[run]]
        at_start, at_end = bool(slot == 0), bool(slot == len(line))
        start = -np.inf if at_start else places[slot - 1] + 0.7 * halves[slot - 1]
        end = np.inf if at_end else places[slot] - 0.7 * halves[slot]
        kept = (along > start) & (along < end)
        # Beyond a line's end, only what carries on without a break is in the line.
        if at_end:
            kept &= np.logical_and.accumulate(np.diff([start, *along]) < 1.3 * pitch)
        elif at_start:
            kept &= np.logical_and.accumulate(np.diff([*along, end])[::-1] < 1.3 * pitch)[::-1]
        if kept.any():
            own = marks[run[kept]]
            yield _Run(own, offsets[run[kept]], paired[own], at_start, at_end)


def _note(frame: Frame, run: _Run, natural: float) -> list[Indices]:
    """The run's sub-columns, the right one first, if it is a note."""
    marks = run.marks
    if len(marks) < 2 or (size := median(frame.size[marks])) < LEAST_NOTE:
        return []
    low, high = run.offsets.min(), run.offsets.max()
    if run.paired.mean() < 0.5 or high - low < 0.6 * median(frame.breadth[marks]):
        single = not run.is_outside and len(marks) > _LONG_RUN and size < min(natural, _GLOSS)
        return [marks] if single else []
    if abs(low + high) > 0.5:
        return []
    if np.ptp(frame.along[marks]) < 0.6 * median(frame.length[marks]):
        # One row may be the parts of a character, or of a caption under the text.
        square = (frame.breadth[marks] > 0.8 * frame.length[marks]).all()
        alike = frame.size[marks].max() < 1.2 * frame.size[marks].min()
        if len(marks) > 2 or run.is_outside or not (square and alike):
            return []
    right = run.offsets < (low + high) / 2
    return [marks[right], marks[~right]]


def _is_a_signature(frame: Frame, run: _Run, natural: float) -> bool:
    long = len(run.marks) >= _LONG_RUN
    return run.is_outside and long and median(frame.size[run.marks]) < natural


def _characters(frame: Frame, run: _Run, least: float) -> Indices:
    marks, paired = run.marks, run.paired
    taken = ~paired & (np.abs(run.offsets) < _ON_AXIS) & (frame.size[marks] >= least)
    if 0 < paired.sum() <= _LONG_RUN:
        # The parts of one character are counted once, by the largest.
        parts = np.flatnonzero(paired)
        largest = parts[(frame.length[marks[parts]] * frame.breadth[marks[parts]]).argmax()]
        centred = abs(run.offsets[parts].min() + run.offsets[parts].max()) < 2 * _ON_AXIS
        taken[largest] = centred and frame.size[marks[largest]] >= max(least, _GLOSS)
    return marks[taken]
