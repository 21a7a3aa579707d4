"""A query, and enrolling one more writer, among few writers and among many."""

import csv
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from calliindex.api import Library
from calliindex.benchmarks.dataset import Sample, grouped
from calliindex.benchmarks.render import png
from calliindex.benchmarks.report import Cell, LinePlot, Table
from calliindex.benchmarks.scratch import run_command, scratch_settings
from calliindex.settings import Settings

MANY_WRITERS = 1000
_FEW_WRITERS = 10
_CHARACTERS, _SAMPLES = 3, 2
_RUNS = 3

Hand = list[Sample]


def measure_speed(samples: Sequence[Sample], many: int) -> list[Table | LinePlot]:
    """Through the commands and a warm Python library, each figure the median of a few runs.

    The many writers are the real hands again, a little turned, which serves for cost alone.
    """
    characters = sorted({one.character for one in samples if one.character})[-_CHARACTERS:]
    chosen = [one for one in samples if one.writer and one.character in characters]
    hands = [
        [one for own in grouped(hand, lambda one: one.character).values() for one in own[:_SAMPLES]]
        for hand in grouped(chosen, lambda one: one.writer).values()
    ]
    few, more = (_timed(hands, count) for count in (min(_FEW_WRITERS, many), many))
    rows: list[dict[str, Cell]] = [
        {
            "task": task,
            "among few, s": few[task],
            "among many, s": more[task],
            "ratio": more[task] / few[task],
        }
        for task in few
    ]
    return [Table(f"Among {min(_FEW_WRITERS, many)} writers, and among {many:,}", rows)]


def _timed(hands: Sequence[Hand], writers: int) -> dict[str, float]:
    with scratch_settings() as settings:
        known = _written(hands, range(writers), settings.home / "known")
        run_command(settings, ["enqueue", str(known)])
        newcomers = iter(
            [_written(hands, [writers + at], settings.home / f"new{at}") for at in range(_RUNS)]
        )
        files = sorted(map(str, known.glob("0-*.png")))
        text = "".join(str(one.character) for one in hands[0])
        with Library.open(settings.home) as library:
            library.writer(*files, characters=text)
            warm = _seconds(lambda: library.writer(*files, characters=text), 5 * _RUNS)
        return {
            "a warm query in Python": warm,
            "query writer": _command(
                settings, lambda: ["query", "writer", *files, "--characters", text]
            ),
            "enrolling one more": _command(settings, lambda: ["enqueue", str(next(newcomers))]),
        }


def _written(hands: Sequence[Hand], numbers: Sequence[int], folder: Path) -> Path:
    folder.mkdir()
    rows: list[tuple[object, ...]] = [("path", "writer", "character")]
    for number in numbers:
        for at, sample in enumerate(hands[number % len(hands)]):
            pixels = sample.pixels()
            ground = tuple(np.atleast_1d(pixels[0, 0]).tolist())
            angle = 0.7 * (number // len(hands))
            turned = Image.fromarray(pixels).rotate(
                angle, Image.Resampling.BILINEAR, fillcolor=ground
            )
            (folder / f"{number}-{at:02}.png").write_bytes(png(turned))
            rows.append((f"{number}-{at:02}.png", f"writer {number}", sample.character))
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def _command(settings: Settings, words: Callable[[], list[str]]) -> float:
    return _seconds(lambda: run_command(settings, words()), _RUNS)


def _seconds(task: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return median(times)
