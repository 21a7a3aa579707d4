"""Speed and recall of the index behind `query similar`, beside exact FAISS."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from calliindex.benchmarks.dataset import Sample, map_images
from calliindex.benchmarks.report import Report, Table
from calliindex.benchmarks.search import run as search
from calliindex.errors import CalliindexError
from calliindex.imaging.ink import find_ink
from calliindex.search.base import SEED, Points
from calliindex.search.keyed import KeyedIndex
from calliindex.search.linear import scan
from calliindex.services.indexes.index_similar import HandFiles
from calliindex.style import encoder
from calliindex.style.encoding import EMBEDDING_SIZE
from calliindex.style.examples import quantise

Embeddings = NDArray[np.float32]

_REAL = 3_000
_CHUNK = 50_000


def run_on_samples(train: Sequence[Sample], test: Sequence[Sample], count: int) -> Report:
    queries = _encode(search.unseen(train, test), search.FEWEST_QUERIES + 50)
    return run(_encode(train, _REAL), queries, count)


def run(real: Embeddings, queries: Embeddings, count: int) -> Report:
    if len(real) < 2:
        raise CalliindexError("The library needs at least two images of writing.")
    asked = quantise(queries)
    search.check_queries(asked)
    points = multiply(real, count)
    with threadpool_limits(1):
        timings = {
            search.EXACT: search.timed(search.exact_faiss, points, asked),
            "similar": search.timed(_similar_index, points, asked),
        }
    _, exact_seconds, truth = timings[search.EXACT]
    rows: list[search.Row] = [
        {
            "embeddings": count,
            "index": name,
            "queries": len(asked),
            "build s": build_seconds,
            "ms a query": 1000 * seconds,
            "times faster than exact": exact_seconds / seconds,
            f"recall@{search.K}": search.recall(found, truth),
        }
        for name, (build_seconds, seconds, found) in timings.items()
    ]
    note = (
        f"The embeddings are {len(real):,} real ones, each repeated with Gaussian noise that has "
        "the covariance of the steps from one to its nearest other. Queries are real, of other "
        "groups, in one batch on one thread."
    )
    return Report("search", [Table("Similar search", rows)], notes=[note])


def multiply(real: Embeddings, count: int) -> Points:
    """`count` quantised unit vectors, in clouds around the (n, 128) real ones that overlap."""
    points, chance = quantise(real), np.random.default_rng(SEED)
    steps = real - real[scan(points, points, 2).ids[:, 1]]
    _, sizes, axes = np.linalg.svd(steps / np.sqrt(len(real)), full_matrices=False)
    shaping = (sizes[:, None] * axes).astype(np.float32)
    parts = []
    for start in range(0, count, _CHUNK):
        centres = real[np.arange(start, min(start + _CHUNK, count)) % len(real)]
        cloud = centres + chance.standard_normal((len(centres), len(shaping)), np.float32) @ shaping
        parts.append(quantise(cloud / np.linalg.norm(cloud, axis=1, keepdims=True)))
    return np.concatenate(parts)


def _similar_index(points: Points) -> search.Searcher:
    index = KeyedIndex([], HandFiles.tuning)
    index.add({"keys": np.arange(len(points)), "points": points})
    return lambda queries: index.search(queries, search.K).distances


def _encode(samples: Sequence[Sample], limit: int) -> Embeddings:
    chosen = [samples[i] for i in np.random.default_rng(SEED).permutation(len(samples))[:limit]]
    nothing = np.empty((0, EMBEDDING_SIZE), np.float32)
    return np.concatenate([nothing, *map_images(_embedding, chosen, "Encoding")])


def _embedding(sample: Sample) -> Embeddings:
    glyph = find_ink(sample.pixels())
    return encoder.encode([glyph] if glyph else []).embeddings
