"""One library grown to a large size: what it costs to build, to add to and to ask."""

import multiprocessing
import secrets
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import delete, text

from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.distorted import write_archive
from calliindex.benchmarks.ingest.costs import Cost, cost_of
from calliindex.benchmarks.report import Cell, Table
from calliindex.benchmarks.scratch import in_fresh_process, run_command, scratch_settings
from calliindex.errors import CalliindexError
from calliindex.jobs.runner import run_batch
from calliindex.search.base import SEED
from calliindex.search.keyed import KeyedIndex
from calliindex.search.linear import LinearIndex
from calliindex.services.admin.status import read_status
from calliindex.services.context import open_context
from calliindex.services.indexes.sift.library import open_library
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.settings import Settings
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import HashModel, LibraryEntry, LibraryVersion, Version
from calliindex.style.published.filter import verdicts
from calliindex.threads import limit_threads
from calliindex.vocabulary import Search

NOTES = (
    "One library grows through the sizes. Describing is summed over the steps; at each size the "
    "filter and all indexes are built from nothing, on one thread.",
    "A cold query is a new process, best of three, with the files in the system's cache.",
)
SMALL = 1_000
_SAMPLED_FLAGS = 1_000
_QUERY_RUNS = 3
_INDEXING = (JobKind.REFILTER, JobKind.INDEX_SIMILAR)


def measure_scale(samples: Sequence[Sample], images: int, keep: Path | None) -> Iterator[Table]:
    with scratch_settings(search=Search.IVF) as scratch:
        large = scratch.model_copy(update={"home": keep or scratch.home / "large"})
        small = scratch.model_copy(update={"home": scratch.home / "small"})
        describing, done = Cost(), 0
        totals: dict[int, tuple[Cost, LibraryVersion]] = {}
        rows: list[dict[str, Cell]] = []
        for size in sorted({min(SMALL, images // 10), images // 10, images}):
            describing += _describe(large, samples, range(done, size), scratch.home)
            _forget_indexes(large)
            rebuild = in_fresh_process(_run_jobs, large, _INDEXING)
            totals[size] = describing + rebuild, _version(large)
            rows.append(_size_row(large, size, describing, rebuild))
            if not done:
                shutil.copytree(large.home, small.home)
            done = size
        (total, version), (tenth, lesser) = totals[images], totals[images // 10]
        rows[-1] |= total.against(tenth, "times a tenth's", lesser.characters / version.characters)
        yield Table("Building a library", rows)

        more = range(images, images + max(1, images // 100))
        described = _describe(large, samples, more, scratch.home)
        revised = in_fresh_process(_run_jobs, large, _INDEXING)
        steps = [
            ("filtering and indexing", revised, rebuild),
            ("with describing", described + revised, total),
        ]
        yield Table("Adding 1% beside a rebuild", [_addition_row(*step) for step in steps])
        yield Table("Keep flags beside exact search", [in_fresh_process(_agreement, large)])

        question = scratch.home / "question"
        question.write_bytes(samples[0].data)
        yield Table("A cold query", _query_rows(small, large, question))

        later = range(more.stop, more.stop + max(2, images // 20))
        yield Table(
            "Unlabelled characters in that library",
            [_unlabelled_row(large, samples, later, scratch.home)],
        )


def _describe(settings: Settings, samples: Sequence[Sample], numbers: range, spare: Path) -> Cost:
    archive = write_archive(samples, numbers, spare / f"from-{numbers.start}.zip")
    intake = in_fresh_process(_take_in, settings, archive)
    archive.unlink()
    count = settings.workers
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        costs = list(pool.map(_run_jobs, [settings] * count, [(JobKind.INGEST,)] * count))
    return intake + replace(sum(costs, Cost()), wall=max(cost.wall for cost in costs))


def _take_in(settings: Settings, archive: Path) -> Cost:
    with open_context(settings) as context:
        return cost_of(partial(take_in, context, [str(archive)], Options()))


def _run_jobs(settings: Settings, kinds: Sequence[JobKind]) -> Cost:
    def work() -> None:
        for kind in kinds:
            while run_batch(context, kind, worker):
                pass

    limit_threads()
    worker = secrets.token_hex(8)
    with open_context(settings.model_copy(update={"workers": 1})) as context:
        return cost_of(work)


def _forget_indexes(settings: Settings) -> None:
    with open_context(settings) as context, context.database.write() as session:
        for table in (LibraryEntry, LibraryVersion, HashModel, Version):
            session.execute(delete(table))
        for kind in _INDEXING:
            queue.request(session, kind)
    shutil.rmtree(settings.home / "indexes", ignore_errors=True)


def _version(settings: Settings) -> LibraryVersion:
    with open_context(settings) as context, context.database.read() as session:
        version = session.get(LibraryVersion, 1)
    if version is None:
        raise CalliindexError("No library could be built; give images of writing, with styles.")
    return version


def _size_row(settings: Settings, images: int, describing: Cost, rebuild: Cost) -> dict[str, Cell]:
    version, total = _version(settings), describing + rebuild
    in_indexes = sum(file.stat().st_size for file in settings.home.glob("indexes/**/*.npy"))
    return {
        "characters": version.characters,
        "points": version.points,
        **total.cells(),
        "of which indexing": rebuild.cpu,
        "CPU ms each": 1000 * total.cpu / version.characters,
        "images a second": images / total.wall,
        "peak MB": total.megabytes or None,
        "SQL bytes each": _sql_bytes(settings) // version.characters,
        "index bytes each": in_indexes // version.characters,
    }


def _addition_row(step: str, addition: Cost, rebuild: Cost) -> dict[str, Cell]:
    return {
        "step": step,
        **addition.cells(),
        **{f"rebuild {name}": value for name, value in rebuild.cells().items()},
        **addition.against(rebuild, "share"),
        "peak MB": addition.megabytes or None,
    }


def _unlabelled_row(
    settings: Settings, samples: Sequence[Sample], numbers: range, spare: Path
) -> dict[str, Cell]:
    characters, stored = _characters(settings), _sql_bytes(settings)
    unlabelled = [replace(sample, style=None) for sample in samples]
    describing = _describe(settings, unlabelled, numbers, spare)
    classifying = in_fresh_process(_run_jobs, settings, (JobKind.CLASSIFY,))
    characters = _characters(settings) - characters
    return {
        "characters": characters,
        "CPU ms to describe each": 1000 * describing.cpu / characters,
        "CPU ms to classify each": 1000 * classifying.cpu / characters,
        "peak MB": (describing + classifying).megabytes or None,
        "SQL bytes each": (_sql_bytes(settings) - stored) // characters,
    }


def _characters(settings: Settings) -> int:
    with open_context(settings) as context:
        return read_status(context).characters


def _sql_bytes(settings: Settings) -> int:
    """Less the free pages, which a rebuild leaves and later rows would fill."""
    with open_context(settings) as context, context.database.read() as session:
        pages, free, size = (
            int(session.scalar(text(f"PRAGMA {name}")))
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def _agreement(settings: Settings) -> dict[str, Cell]:
    limit_threads()
    with open_context(settings) as context, context.database.read() as session:
        library = open_library(session, settings)
    if not (library and isinstance(index := library.points, KeyedIndex) and len(index)):
        raise CalliindexError("The library has no points; give images of writing.")
    points, styles, keep = (
        index.whole(n)[index.whole("live")] for n in ("points", "style", "keep")
    )
    rows, k = (
        np.random.default_rng(SEED).permutation(len(points))[:_SAMPLED_FLAGS],
        settings.filter_k,
    )
    truth = verdicts(LinearIndex(points), points[rows], rows, styles.take, k)[0] if k else True
    return {
        "points": len(index),
        "share kept": library.version.kept / len(index),
        "sampled": len(rows),
        "share that agree": float((keep[rows] == truth).mean()),
    }


def _query_rows(small: Settings, large: Settings, question: Path) -> list[dict[str, Cell]]:
    def ask(settings: Settings) -> None:
        run_command(settings, ["query", "style", str(question)])

    runs = [[cost_of(partial(ask, one)) for one in (small, large)] for _ in range(_QUERY_RUNS)]
    best = [
        Cost(min(cost.wall for cost in costs), min(cost.cpu for cost in costs))
        for costs in zip(*runs, strict=True)
    ]
    return [
        {"characters": _version(one).characters, **cost.cells(), **cost.against(best[0], "times")}
        for one, cost in zip((small, large), best, strict=True)
    ]
