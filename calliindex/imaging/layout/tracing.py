"""Follow lines from character to character, so that they may lean and wander."""

from bisect import bisect_left
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from calliindex.imaging.layout.frame import Frame
from calliindex.imaging.layout.neighbours import Indices
from calliindex.imaging.layout.sizes import LARGER

_REACH = 0.62  # Of a character's size. Half-characters are nearer, and the next line farther.
_STALE = 0.04  # The cost of a gap in a line, against that of the same distance off its axis.


@dataclass(slots=True)
class _Trace:
    axis: float
    end: float
    members: list[int]


_AXIS = attrgetter("axis")


def trace(frame: Frame, members: Indices, size: float, spacing: float = 0.0) -> list[Indices]:
    """The lines of characters of about one size, in reading order."""
    members = members[np.argsort(frame.along[members], kind="stable")]
    # Lines of flat or narrow characters can be closer together than the characters' size.
    reach = _REACH * min(size, spacing or size)
    traces: list[_Trace] = []
    # A title's characters are off their axis by more, in proportion to their size.
    reaches = reach * np.maximum(1, frame.size[members] / (LARGER * size))
    columns = members, frame.along[members], frame.across[members], reaches
    for member, along, across, own in zip(*(column.tolist() for column in columns), strict=True):
        at = bisect_left(traces, across, key=_AXIS)
        near = [one for one in traces[max(0, at - 1) : at + 1] if abs(one.axis - across) < own]
        if not near:
            traces.insert(at, _Trace(across, along, [member]))
            continue
        best = near[0]
        if len(near) > 1:
            best = min(near, key=lambda one: abs(one.axis - across) + _STALE * (along - one.end))
        best.axis, best.end = (best.axis + across) / 2, along
        best.members.append(member)
    lines = [np.array(one.members) for one in traces]
    return _mended(frame, lines, max(0.6 * spacing, reach), max(size, reach))


def _mended(frame: Frame, lines: list[Indices], reach: float, size: float) -> list[Indices]:
    """Join the parts of a line that swerved: they are close, and nowhere side by side."""
    axes = [float(frame.across[line].sum()) / len(line) for line in lines]
    mended: list[Indices] = []
    last = -np.inf
    for axis, line in sorted(zip(axes, lines, strict=True), key=lambda pair: pair[0]):
        if axis - last < min(reach, 1.2 * size):
            both = np.concatenate([mended[-1], line])
            order = np.argsort(frame.along[both], kind="stable")
            both, changes = both[order], np.diff(order < len(mended[-1]))
            level = np.diff(frame.along[both]) < 0.25 * (
                frame.length[both[1:]] + frame.length[both[:-1]]
            )
            if (level & changes).sum() <= 0.25 * min(len(line), len(mended[-1])):
                mended[-1], last = both, float(frame.across[both].mean())
                continue
        mended.append(line)
        last = axis
    return mended
