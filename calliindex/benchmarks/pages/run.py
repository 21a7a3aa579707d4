"""What is found on pages: against known boxes, against counts, and where nothing should be."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from calliindex.benchmarks.dataset import Sample, glyphs_of, grouped, with_whole
from calliindex.benchmarks.pages.boxes import BoxedPage, Score, score
from calliindex.benchmarks.pages.compose import DESIGNS, compose
from calliindex.benchmarks.recognition.reading import Reader, Reading
from calliindex.benchmarks.render import saved
from calliindex.benchmarks.report import Cell, Table
from calliindex.containers import Box
from calliindex.errors import CalliindexError
from calliindex.transcription import split_characters

_CHARACTERS_A_HAND = 30


def box_table(reader: Reader, pages: Sequence[BoxedPage]) -> Table:
    readings = reader.read([page.sample for page in pages])
    rows: list[dict[str, Cell]] = []
    for name, found in (
        ("every role but stamps", [reading.boxes for reading in readings]),
        ("main text", [reading.main_boxes for reading in readings]),
    ):
        total = _total(found, [page.boxes for page in pages])
        counts = {"pages": len(pages), "true": total.true, "found": total.found}
        rows.append({"boxes": name, **counts, **_shares(total)})
    return Table("Boxes on real pages", rows)


def composed_table(
    reader: Reader, characters: Sequence[Sample], pages: int = 20, seed: int = 0
) -> Table:
    """Ask about `pages` pages of each design, each page written by one group."""
    random = np.random.default_rng(seed)
    members = list(grouped(characters, lambda sample: sample.group).values())
    hands = []
    for index in np.resize(random.permutation(len(members)), pages):
        chosen = random.permutation(len(members[index]))[:_CHARACTERS_A_HAND]
        if glyphs := glyphs_of(members[index][i] for i in chosen):
            hands.append([glyph.ink for glyph in glyphs])
    rows: list[dict[str, Cell]] = []
    for name, design in DESIGNS.items():
        made = [compose(inks, design, seed + i) for i, inks in enumerate(hands)]
        files = [Sample(name, saved(Image.fromarray(page.pixels), "TIFF")) for page in made]
        total = _total([one.main_boxes for one in reader.read(files)], [one.boxes for one in made])
        order = _share(total.steps_forward, total.steps)
        rows.append({"design": name, **_shares(total), "reading order": order})
    return Table(f"Boxes on composed pages, {len(hands)} of each design", rows)


def counted_table(pages: Sequence[Reading]) -> Table:
    """Compare the main text found with the `characters` field of the pages that have one."""
    rows: list[dict[str, Cell]] = []
    for page in pages:
        path, count = page.sample.path, page.sample.fields.get("characters")
        if not count:
            continue
        if not count.isdecimal():
            raise CalliindexError(f"{path}: 'characters' must be a count, not {count!r}.")
        found = len(page.main_boxes)
        close = "yes" if 10 * abs(found - int(count)) <= int(count) else "no"
        rows.append({"page": path, "characters": int(count), "found": found, "within 10%": close})
    return Table("Main text on counted pages", rows)


def count_tables(pages: Sequence[Reading]) -> list[Table]:
    """Compare the main text found with the length of each page's transcription."""
    rows: list[dict[str, Cell]] = []
    for work, members in with_whole(pages, lambda page: page.sample.group or "no work"):
        length = sum(map(_length, members))
        errors = [len(page.main_boxes) - _length(page) for page in members]
        rows.append(
            {
                "work": work,
                "pages": len(members),
                "exact": errors.count(0),
                "characters": length,
                "found": length + sum(errors),
                "absolute error": _share(sum(map(abs, errors)), length),
                "signed error": _share(sum(errors), length),
            }
        )
    miscounted: list[dict[str, Cell]] = [
        {"page": page.sample.path, "characters": _length(page), "found": len(page.main_boxes)}
        for page in pages
        if len(page.main_boxes) != _length(page)
    ]
    return [Table("Main text against transcriptions", rows), Table("Miscounted pages", miscounted)]


def non_writing_tables(pictures: Sequence[Reading]) -> list[Table]:
    """A file that is no picture would pass for a right answer, and so is not counted."""
    readable = [picture for picture in pictures if picture.is_readable]
    if not readable:
        raise CalliindexError("None of the pictures can be read.")
    rows: list[dict[str, Cell]] = []
    for kind, members in with_whole(readable, lambda one: one.sample.fields.get("kind", "other")):
        misread = sum(bool(picture.boxes) for picture in members)
        rows.append(
            {
                "kind": kind,
                "asked": len(members),
                "yield characters": misread,
                "share": misread / len(members),
                "confident": sum(not picture.answer.uncertain for picture in members),
            }
        )
    wrong: list[dict[str, Cell]] = [
        {
            "picture": one.sample.path,
            "characters": len(one.boxes),
            "confidence": one.answer.confidence,
        }
        for one in readable
        if one.boxes
    ]
    return [Table("Pictures without Chinese writing", rows), Table("Misread pictures", wrong)]


def _length(page: Reading) -> int:
    return len(split_characters(page.sample.character or ""))


def _total(found: Iterable[Sequence[Box]], true: Iterable[Sequence[Box]]) -> Score:
    return sum(map(score, found, true), Score())


def _shares(total: Score) -> dict[str, Cell]:
    return {
        "precision": _share(total.right, total.found),
        "recall": _share(total.right, total.true),
        "F1": _share(2 * total.right, total.found + total.true),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
