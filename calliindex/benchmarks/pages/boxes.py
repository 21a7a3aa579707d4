"""Pages whose boxes are known, and the matching of found boxes with those."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from calliindex.benchmarks.dataset import Sample, load_files
from calliindex.containers import SAME_THING, Box, centre, overlap
from calliindex.errors import CalliindexError

BOXES_NAME = "boxes.csv"


@dataclass(frozen=True)
class BoxedPage:
    sample: Sample
    boxes: list[Box]


@dataclass(frozen=True)
class Score:
    true: int = 0
    found: int = 0
    right: int = 0
    steps: int = 0
    """Pairs of consecutive right boxes."""
    steps_forward: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(count + vars(other)[name] for name, count in vars(self).items()))


def load_boxed(source: Path, split: str) -> list[BoxedPage]:
    """The pages that boxes.csv puts in this split, or in none."""
    files = {file.path: file for file in load_files(source)}
    boxes: dict[str, list[Box]] = defaultdict(list)
    try:
        for row in csv.DictReader(
            io.StringIO(files[BOXES_NAME].data.decode("utf-8-sig")), restval=""
        ):
            if (row.get("split") or split) == split:
                x, y, width, height = (int(row[name]) for name in "xywh")
                boxes[row["path"]].append((x, y, width, height))
    except (KeyError, ValueError, csv.Error) as error:
        raise CalliindexError(
            f"{source} needs a {BOXES_NAME} with path, x, y, w and h, in whole pixels."
        ) from error
    if missing := boxes.keys() - files.keys():
        raise CalliindexError(f"{source} lacks {min(missing)}, which its {BOXES_NAME} names.")
    return [BoxedPage(files[path], boxes[path]) for path in sorted(boxes)]


def score(found: Sequence[Box], true: Sequence[Box]) -> Score:
    """Match as many boxes as can be, one to one, each with a true one that it overlaps by half."""
    fits = np.zeros((len(found), len(true)), bool)
    known = np.reshape(true, (-1, 4))
    starts, ends = known[:, :2], known[:, :2] + known[:, 2:]
    for row, box in enumerate(found):
        # To overlap a box by half is to hold its centre, which is quicker to check.
        holders = np.flatnonzero(((starts <= centre(box)) & (centre(box) <= ends)).all(axis=1))
        fits[row, holders] = [overlap(box, true[one]) >= SAME_THING for one in holders.tolist()]
    partners = maximum_bipartite_matching(csr_array(fits), perm_type="column")
    matched = partners[partners >= 0]
    steps = np.diff(matched)
    return Score(len(true), len(found), len(matched), len(steps), int((steps > 0).sum()))
