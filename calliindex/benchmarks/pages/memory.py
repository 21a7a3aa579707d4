"""The time and memory that `query style` takes on a large scan."""

import json
import math
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from calliindex.benchmarks.ingest.costs import cost_of
from calliindex.benchmarks.pages.compose import Design, compose
from calliindex.benchmarks.report import Cell, Table
from calliindex.benchmarks.scratch import COMMAND, environment, peak_megabytes, scratch_settings
from calliindex.errors import CalliindexError
from calliindex.imaging.ink import Glyph
from calliindex.settings import Settings

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Scan:
    name: str
    design: Design
    copies: int
    """Of the composed sheet, side by side."""
    megapixels: float


_SHEET = Design(lines=14, length=24, seals=3)
PAGE = Scan("page", _SHEET, 1, 24)
HUGE = (Scan("scan", _SHEET, 3, 200), Scan("scroll", Design(lines=20, length=10), 14, 120))
"""The scroll is nearly as long as a JPEG can be."""


def table(title: str, glyphs: Sequence[Glyph], *scans: Scan) -> Table:
    rows = []
    for scan in scans:
        with scratch_settings() as settings:
            file = settings.home / "scan.jpg"
            rows.append(_write(scan, glyphs, file) | _query(settings, file))
    return Table(title, rows)


def _write(scan: Scan, glyphs: Sequence[Glyph], file: Path) -> dict[str, Cell]:
    sheet = compose([glyph.ink for glyph in glyphs], scan.design)
    pixels = np.tile(cv2.cvtColor(sheet.pixels, cv2.COLOR_RGB2BGR), (1, scan.copies, 1))
    scale = math.sqrt(scan.megapixels * 1e6 / math.prod(pixels.shape[:2]))
    enlarged = cv2.resize(pixels, None, fx=scale, fy=scale)
    cv2.imencode(".jpg", enlarged, (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tofile(file)
    return {
        "input": scan.name,
        "pixels": f"{enlarged.shape[1]} × {enlarged.shape[0]}",
        "megapixels": scan.megapixels,
        "characters": scan.copies * len(sheet.boxes),
    }


def _query(settings: Settings, file: Path) -> dict[str, Cell]:
    """The peak is read while the command runs, since what it leaves includes its parent's."""
    peak: int | None = None

    def watch() -> None:
        nonlocal peak
        while query.returncode is None:
            peak = peak_megabytes(query.pid) or peak
            with suppress(subprocess.TimeoutExpired):
                query.wait(_POLL_SECONDS)

    output = file.with_suffix(".json")
    command = [*COMMAND, "query", "style", "--json", str(file)]
    with (
        output.open("wb") as stream,
        subprocess.Popen(command, env=environment(settings), stdout=stream) as query,
    ):
        cost = cost_of(watch)
    said = output.read_text(encoding="utf-8")
    if query.returncode:
        raise CalliindexError(f"The query failed with status {query.returncode}. {said.strip()}")
    return {"found": len(json.loads(said)["characters"]), **cost.cells(), "peak MB": peak}
