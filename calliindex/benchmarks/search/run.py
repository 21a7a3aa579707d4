"""Speed and recall of every index beside exact FAISS, on libraries that double in size."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from calliindex.benchmarks.dataset import Sample, map_images
from calliindex.benchmarks.report import Cell, LinePlot, Report, Table
from calliindex.errors import CalliindexError, UsageError
from calliindex.imaging.ink import find_ink
from calliindex.progress import track
from calliindex.search import ivf
from calliindex.search.base import DIMENSIONS, SEED, Points
from calliindex.search.buckets import empty_scanner
from calliindex.search.factory import build_index
from calliindex.style.published.sift import describe
from calliindex.vocabulary import Search

SMALLEST = 5_000
LARGEST = 640_000
K = 10
EXACT = "exact FAISS"
BARE = "bare FAISS ivf"
QUERIES = 2_000
# FAISS turns to BLAS only from this batch size; a smaller batch would flatter every other index.
FEWEST_QUERIES = 1_000
_KDTREE_QUERIES = 100
_TILTS = (0, 4, -4, 8, -8)
_MOST_PASSES = 5
_SECONDS_A_TIMING = 1.0
_NO_POINTS = np.empty((0, DIMENSIONS), np.uint8)

Distances = NDArray[np.float32]
Searcher = Callable[[Points], Distances]
Row = dict[str, Cell]


def run_on_samples(
    train: Sequence[Sample], test: Sequence[Sample], largest: int = LARGEST
) -> Report:
    """Draw the library from `train`, and the queries from the other groups in `test`."""
    _check_largest(largest)
    queries = np.random.default_rng(SEED).permutation(_describe_all(unseen(train, test), 0))
    check_queries(queries)
    library, tilted = gather(train, largest)
    report = run(library, queries, largest)
    if tilted:
        note = f"The last {tilted:,} points come from the same images, tilted by up to 8 degrees."
        return replace(report, notes=[*report.notes, note])
    return report


def unseen(train: Sequence[Sample], test: Sequence[Sample]) -> list[Sample]:
    groups = {sample.group for sample in train} - {None}
    images = {sample.data for sample in train}
    return [sample for sample in test if sample.group not in groups and sample.data not in images]


def gather(samples: Sequence[Sample], count: int) -> tuple[Points, int]:
    """Up to `count` descriptors, and how many of them needed a tilted copy of an image.

    The images are shuffled, so every prefix is a library of whole characters in all styles.
    """
    shuffled = [samples[i] for i in np.random.default_rng(SEED).permutation(len(samples))]
    passes: list[Points] = []
    for tilt in _TILTS:
        passes.append(_describe_all(shuffled, tilt))
        if sum(map(len, passes)) >= count:
            break
    points = np.concatenate(passes)[:count]
    return points, max(0, len(points) - len(passes[0]))


def _describe_all(samples: Sequence[Sample], tilt: int) -> Points:
    return np.concatenate([_NO_POINTS, *map_images(partial(_describe, tilt=tilt), samples)])


def _describe(sample: Sample, tilt: int) -> Points:
    glyph = find_ink(sample.pixels())
    if glyph is None:
        return _NO_POINTS
    height, width = glyph.ink.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1)
    ink = np.asarray(cv2.warpAffine(glyph.ink, turn, (width, height)), np.uint8)
    return describe(replace(glyph, ink=ink))


def run(library: Points, queries: Points, largest: int = LARGEST) -> Report:
    """Measure every index on the first 5,000, 10,000, ... points of the library."""
    _check_largest(largest)
    check_queries(queries)
    if len(library) < SMALLEST:
        raise CalliindexError(
            f"The library has {len(library):,} points and needs {SMALLEST:,}; give more images."
        )
    doublings = (min(largest, len(library)) // SMALLEST).bit_length()
    sizes = [SMALLEST << doubling for doubling in range(doublings)]
    queries = queries[:QUERIES]
    rows: list[Row] = []
    with threadpool_limits(1):
        for size in track(sizes, "Library sizes", len(sizes)):
            rows += _measure(library[:size], queries)
    notes = [
        f"One thread, one batch, processor time, best of up to {_MOST_PASSES} passes.",
        f"Recall is the share of the {K} answers that lie no farther than the true {K}th.",
        f"Below {ivf.EXACT_BELOW:,} points, ivf is a linear scan.",
    ]
    if 2 * sizes[-1] <= largest:
        notes.append(f"The images gave only {len(library):,} points, so larger sizes are missing.")
    plots = [_plot(rows, "ms a point", log_y=True), _plot(rows, f"recall@{K}", log_y=False)]
    return Report("search", [Table("Nearest-neighbour search", rows)], plots, notes)


def _check_largest(largest: int) -> None:
    if largest < SMALLEST:
        raise UsageError(f"The largest library must have at least {SMALLEST:,} points.")


def check_queries(queries: Points) -> None:
    if len(queries) < FEWEST_QUERIES:
        raise CalliindexError(
            f"The queries have {len(queries):,} points and need {FEWEST_QUERIES:,}; "
            "give more images from groups that the library does not hold."
        )


def recall(found: Distances, truth: Distances) -> float:
    """The share of answers, (m, k), no farther than the true k-th, so that ties count as found."""
    return float((found <= truth[:, -1:]).mean())


def _measure(points: Points, queries: Points) -> list[Row]:
    builders: dict[str, Callable[[Points], Searcher]] = {EXACT: exact_faiss}
    builders |= {kind.value: partial(_own_index, kind) for kind in Search}
    if len(points) >= ivf.EXACT_BELOW:
        builders[BARE] = _bare_faiss
    rows: list[Row] = []
    for name, build in builders.items():
        asked = queries[:_KDTREE_QUERIES] if name == Search.KDTREE else queries
        build_seconds, seconds, found = timed(build, points, asked)
        if name == EXACT:
            exact_seconds, truth = seconds, found
        rows.append(
            {
                "points": len(points),
                "index": name,
                "queries": len(asked),
                "build s": build_seconds,
                "ms a point": 1000 * seconds,
                "times faster than exact": exact_seconds / seconds,
                f"recall@{K}": recall(found, truth[: len(asked)]),
            }
        )
    return rows


def timed(
    build: Callable[[Points], Searcher], points: Points, queries: Points
) -> tuple[float, float, Distances]:
    """Seconds to build, seconds a query, and the answers."""
    start = time.process_time()
    search = build(points)
    build_seconds = time.process_time() - start
    passes: list[float] = []
    while len(passes) < _MOST_PASSES and sum(passes) < _SECONDS_A_TIMING:
        start = time.process_time()
        found = search(queries)
        passes.append(time.process_time() - start)
    return build_seconds, min(passes) / len(queries), found


def _own_index(kind: Search, points: Points) -> Searcher:
    index = build_index(kind, points)
    return lambda queries: index.search(queries, K).distances


def exact_faiss(points: Points) -> Searcher:
    return _filled(faiss.IndexFlatL2(DIMENSIONS), points)


def _bare_faiss(points: Points) -> Searcher:
    """The default index's centres, codebook and settings, with FAISS doing the re-ranking too."""
    scanner = empty_scanner(*ivf.train(points))
    scanner.nprobe = ivf.probe_count(len(points))
    exact = faiss.IndexScalarQuantizer(DIMENSIONS, faiss.ScalarQuantizer.QT_8bit_direct)
    index = faiss.IndexRefine(scanner, exact)
    # FAISS truncates k * k_factor; the half keeps rounding from costing it a candidate.
    index.k_factor = (ivf.shortlist_length(len(points), K) + 0.5) / K
    return _filled(index, points)


def _filled(index: Any, points: Points) -> Searcher:
    index.add(points.astype(np.float32))
    return lambda queries: index.search(queries.astype(np.float32), K)[0]


def _plot(rows: Sequence[Row], column: str, log_y: bool) -> LinePlot:
    lines: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        point = (float(row["points"] or 0), float(row[column] or 0))
        lines.setdefault(str(row["index"]), []).append(point)
    return LinePlot(f"Search: {column}", "points", column, lines, log_x=True, log_y=log_y)
