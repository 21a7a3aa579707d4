"""Real pictures with labels: crops of one character, whole pages, and pages with boxes."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from calliindex.imaging.decode import Pixels, decode
from training.compose.scenes import Scene
from training.compose.sheet import Mark

Row = dict[str, str]


def labelled(folder: Path, unless: Collection[str]) -> Iterator[tuple[Pixels, Row]]:
    """The training images of a folder with a `labels.csv`, less the groups that are set aside."""
    for row in _training_rows(folder / "labels.csv"):
        if row["group"] not in unless:
            yield decode((folder / row["path"]).read_bytes()), row


def boxed_pages(folder: Path) -> list[Scene]:
    """The training pages of a folder with a `boxes.csv`."""
    marks = defaultdict(list)
    for row in _training_rows(folder / "boxes.csv"):
        x, y, w, h = (round(float(row[name])) for name in "xywh")
        marks[row["path"]].append(Mark((x, y, w, h)))
    return [Scene(decode((folder / path).read_bytes()), own) for path, own in marks.items()]


def _training_rows(sheet: Path) -> list[Row]:
    with sheet.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row.get("split", "train") == "train"]
