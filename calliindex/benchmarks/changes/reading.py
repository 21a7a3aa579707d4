"""How long questions take, in a library at rest and in one that is being added to."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing.synchronize import Event
from pathlib import Path
from statistics import median

from calliindex.benchmarks.changes.libraries import deliver, require_no_failure, unlabelled, work
from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.report import Cell
from calliindex.benchmarks.scratch import run_command
from calliindex.errors import CalliindexError
from calliindex.services.admin.status import read_status
from calliindex.services.catalogue.gallery import browse
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import open_context
from calliindex.settings import Settings
from calliindex.threads import limit_threads
from calliindex.vocabulary import STYLES

_FILES_A_DELIVERY = 20
"""Few, so that the indexes get new versions while the questions are asked."""
_CALLS_A_ROUND = 10
_PAUSE_SECONDS = 0.02
"""Spreads the quick calls over an ingest's steps."""


def ask(settings: Settings, question: Path, rounds: int) -> dict[str, Cell]:
    """Median milliseconds of wall time."""
    with open_context(settings) as context:
        calls: dict[str, Callable[[], object]] = {
            "status, the call": partial(read_status, context),
            "first gallery page": partial(browse, context, Selection()),
            "first page of a style": partial(browse, context, Selection(style=STYLES[0])),
        }
        times: dict[str, Cell] = {
            name: median_ms(call, rounds * _CALLS_A_ROUND) for name, call in calls.items()
        }
    commands = {
        "status, the command": ["status"],
        "cold style query": ["query", "style", str(question)],
        "cold similar query": ["query", "similar", str(question)],
    }
    return times | {
        name: median_ms(partial(run_command, settings, words), rounds)
        for name, words in commands.items()
    }


@contextmanager
def ingesting(settings: Settings, samples: Sequence[Sample], first: int) -> Iterator[None]:
    """Another process adds the images from `first` on, without pause."""
    spawn = multiprocessing.get_context("spawn")
    begun, over = spawn.Event(), spawn.Event()
    process = spawn.Process(target=_ingest, args=(settings, samples, first, begun, over))
    process.start()
    try:
        while process.is_alive() and not begun.wait(_PAUSE_SECONDS):
            pass
        yield
    finally:
        over.set()
        process.join()
    if process.exitcode:
        raise CalliindexError("The benchmark's ingest stopped; see its messages above.")


def _ingest(
    settings: Settings, samples: Sequence[Sample], first: int, begun: Event, over: Event
) -> None:
    limit_threads()
    with open_context(settings) as context:
        while not over.is_set():
            deliver(context, unlabelled(samples), range(first, first := first + _FILES_A_DELIVERY))
            begun.set()
            work(context)
        require_no_failure(context)


def median_ms(call: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        time.sleep(_PAUSE_SECONDS)
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return median(times)
