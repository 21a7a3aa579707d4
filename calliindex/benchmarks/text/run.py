"""`benchmark text`: reading pages and single characters, beside RapidOCR if it is installed."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from calliindex.benchmarks import sheets
from calliindex.benchmarks.dataset import Sample, load_samples, with_whole
from calliindex.benchmarks.render import png
from calliindex.benchmarks.report import Cell, Report, Table
from calliindex.benchmarks.text import peer
from calliindex.benchmarks.text.alignment import alignment_table
from calliindex.errors import UsageError
from calliindex.progress import track
from calliindex.services.pipeline.encode import describe_file
from calliindex.services.queries.text import ReadCharacter, TextAnswer, read_pages
from calliindex.settings import load_settings
from calliindex.text.variants import fold
from calliindex.threads import limit_threads
from calliindex.transcription import split_characters
from calliindex.vocabulary import UNREAD, Layout

_SURE = 0.9
_PEER_SIDES = (640, 1280, 2000)
"""It reads large characters best when they are shrunk, so each work takes its best of these."""

Row = dict[str, Cell]


@dataclass(frozen=True)
class _Page:
    work: str
    length: int
    errors: dict[str, int]
    seconds: dict[str, float]
    """Both by reader."""
    sure: list[bool]
    """Whether each sure reading is right."""


def benchmark_text(texts: Path | None, glyphs: Path | None, split: str = "test") -> Report:
    if not (texts or glyphs):
        raise UsageError("Nothing can be measured; give --texts or --glyphs.")
    limit_threads()
    rival, tables = peer.RapidOcr() if peer.is_installed() else None, []
    if texts:
        samples = [one for one in load_samples(texts) if one.character]
        pages = [_page(one, rival) for one in track(samples, "Reading pages", len(samples))]
        tables.append(Table("Pages", list(_page_rows(pages))))
    if glyphs:
        known = sheets.read([glyphs], split)
        tables += [
            Table("Single characters", _singles(known, rival)),
            alignment_table(known, split),
        ]
    return Report(
        "text", tables, notes=[] if rival else ["RapidOCR is left out: install the peers extra."]
    )


def edits(read: Sequence[str], truth: Sequence[str]) -> tuple[int, list[bool]]:
    """Levenshtein's distance, and whether each character read is matched with its like."""
    costs = np.add.outer(np.arange(len(read) + 1), np.arange(len(truth) + 1))
    differs, steps = np.array(read, str)[:, None] != np.array(truth, str), costs[0].copy()
    for row, own in enumerate(differs, start=1):
        costs[row, 1:] = np.minimum(costs[row - 1, :-1] + own, costs[row - 1, 1:] + 1)
        costs[row] = np.minimum.accumulate(costs[row] - steps) + steps
    right, row, column = [False] * len(read), len(read), len(truth)
    while row and column:
        if costs[row, column] == costs[row - 1, column - 1] + differs[row - 1, column - 1]:
            row, column = row - 1, column - 1
            right[row] = not differs[row, column]
        elif costs[row, column] == costs[row - 1, column] + 1:
            row -= 1
        else:
            column -= 1
    return int(costs[-1, -1]), right


def _ours(data: bytes) -> TextAnswer:
    return read_pages(describe_file(data, load_settings(), Layout.AUTO, is_vouched=True))


def _folded(text: str) -> list[str]:
    return [fold(one or UNREAD) for one in split_characters(text)]


def _page(sample: Sample, rival: peer.RapidOcr | None) -> _Page:
    truth, found = _folded(str(sample.character)), list[ReadCharacter]()

    def ours() -> str:
        found[:] = (answer := _ours(sample.data)).characters
        return answer.text

    def theirs(longest: int) -> str:
        return rival.page(sample.pixels(), longest) if rival else ""

    readers: dict[str, Callable[[], str]] = {"ours": ours}
    readers |= {f"RapidOCR at {side}": partial(theirs, side) for side in _PEER_SIDES if rival}
    errors, seconds = {}, {}
    for name, reader in readers.items():
        start = time.process_time()
        text = reader()
        seconds[name], errors[name] = time.process_time() - start, edits(_folded(text), truth)[0]
    right = edits([fold(one.text) for one in found], truth)[1]
    sure = [is_right for one, is_right in zip(found, right, strict=True) if one.confidence >= _SURE]
    return _Page(sample.group or "", len(truth), errors, seconds, sure)


def _page_rows(pages: Sequence[_Page]) -> Iterator[Row]:
    best = {
        work: min(
            set(own[0].errors) - {"ours"}, key=lambda n: sum(p.errors[n] for p in own), default=""
        )
        for work, own in with_whole(pages, lambda one: one.work)
    }
    for work, own in with_whole(pages, lambda one: one.work):
        length, sure = sum(one.length for one in own), [right for one in own for right in one.sure]
        row: Row = {
            "work": work,
            "characters": length,
            "wrong": sum(one.errors["ours"] for one in own) / length,
            "sure": len(sure) / length,
            "sure and right": float(np.mean(sure)) if sure else None,
            "CPU s a page": float(np.mean([one.seconds["ours"] for one in own])),
        }
        if best["all"]:
            chosen = [(one, best.get(one.work, best["all"])) for one in own]
            row["RapidOCR wrong"] = sum(one.errors[name] for one, name in chosen) / length
            row["RapidOCR CPU s"] = float(np.mean([one.seconds[name] for one, name in chosen]))
        yield row


def _singles(glyphs: sheets.Sheets, rival: peer.RapidOcr | None) -> list[Row]:
    glyphs, outcomes = glyphs.where(glyphs.character != ""), []
    for at in track(range(len(glyphs)), "Reading characters", len(glyphs)):
        picture, truth = (
            np.pad(255 - glyphs.inks(at), 8, constant_values=255),
            fold(glyphs.character[at]),
        )
        found = _ours(png(Image.fromarray(picture))).characters
        is_right = [fold(one.text) for one in found] == [truth]
        is_sure = len(found) == 1 and found[0].confidence >= _SURE
        theirs = rival is not None and _folded(rival.character(picture)) == [truth]
        outcomes.append((str(glyphs.style[at]), is_right, is_sure, theirs))
    rows: list[Row] = []
    for style, own in with_whole(outcomes, lambda one: one[0]) if outcomes else ():
        right, sure, rivals = np.array([one[1:] for one in own]).T
        rows.append(
            {
                "style": style,
                "characters": len(own),
                "right": float(right.mean()),
                "sure": float(sure.mean()),
                "sure and right": float(right[sure].mean()) if sure.any() else None,
                "RapidOCR right": float(rivals.mean()) if rival else None,
            }
        )
    return rows
