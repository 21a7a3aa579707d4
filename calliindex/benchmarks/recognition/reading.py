"""Images answered once, as `query style` answers them, and kept for asking other libraries."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calliindex.benchmarks.dataset import Sample, worker_pool
from calliindex.benchmarks.recognition.inputs import changed
from calliindex.benchmarks.render import png
from calliindex.benchmarks.scratch import scratch_settings
from calliindex.containers import Box
from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
from calliindex.progress import track
from calliindex.services.context import open_context
from calliindex.services.pipeline.encode import describe_file, hand_of
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from
from calliindex.services.queries.recogniser import Recogniser, StyleAnswer
from calliindex.settings import load_settings
from calliindex.style.encoding import Encoding
from calliindex.style.examples import Examples
from calliindex.style.fusion import Fusion
from calliindex.style.published.vote import Verdict
from calliindex.style.summary import Summary, combine
from calliindex.threads import limit_threads
from calliindex.vocabulary import Role

_CHUNKS = 64
"""Enough that slow pages are shared out evenly, and few enough that quick crops travel in bulk."""


@dataclass(frozen=True)
class Reading:
    sample: Sample
    answer: StyleAnswer
    """With an empty library."""
    rows: list[bytes]
    """The encoder's, for the main text."""
    hand: NDArray[np.float32] | None
    """What `query similar` would search for."""
    is_readable: bool = True

    @property
    def main_boxes(self) -> list[Box]:
        return [one.box for one in self.answer.characters]

    @property
    def boxes(self) -> list[Box]:
        """Of the characters of every role. Stamps have none."""
        return self.main_boxes + [one.box for one in self.answer.captions]


@dataclass(frozen=True)
class Reader:
    pool: Executor | None = None
    """Without one, this process does the work."""

    def read(self, samples: Sequence[Sample], change: str | None = None) -> list[Reading]:
        """An unreadable image has no characters."""
        work = partial(_read_one, change)
        found = (
            self.pool.map(work, samples, chunksize=1 + len(samples) // _CHUNKS)
            if self.pool
            else map(work, samples)
        )
        return list(track(found, "Asking", len(samples)))


@contextmanager
def open_reader() -> Iterator[Reader]:
    """Its processes start at the first question, and serve all the protocols of a run."""
    limit_threads()
    with worker_pool() as pool:
        yield Reader(pool if load_settings().workers > 1 else None)


@cache
def _recogniser() -> Recogniser:
    """That of an empty library reads nothing more from it, and so outlives it."""
    with scratch_settings() as settings, open_context(settings) as context:
        return Recogniser.load(context)


def _read_one(change: str | None, sample: Sample) -> Reading:
    recogniser = _recogniser()
    try:
        data = png(Image.fromarray(changed(decode(sample.data), change))) if change else sample.data
        pages = describe_file(data, recogniser.settings)
    except BadInputError:
        return Reading(sample, recogniser.answer_pages([]), [], None, is_readable=False)
    rows = [one.features[embedding_version()] for page in pages for one in page.having(Role.MAIN)]
    return Reading(sample, recogniser.answer_pages(pages), rows, hand_of(pages))


def library(readings: Iterable[Reading]) -> Fusion:
    """The recogniser of a library that holds these images, each labelling its main text.

    A group stands for a work. Every character is an example, as one labelled alone would be.
    """
    labelled = [reading for reading in readings if reading.rows]
    if not labelled:
        return Fusion()
    styles = [str(reading.sample.style) for reading in labelled for _ in reading.rows]
    return Fusion(Examples(_encoding(labelled), styles, _works(labelled)))


def judge(fusion: Fusion, readings: Sequence[Reading]) -> list[list[Verdict]]:
    """The verdicts on each image's main text, from one batch."""
    verdicts = iter(fusion.classify(_encoding(readings), _works(readings)))
    return [list(islice(verdicts, len(reading.rows))) for reading in readings]


def answer(fusion: Fusion | None, readings: Sequence[Reading]) -> list[Summary]:
    """None stands for the empty library, which has answered already."""
    if fusion is None:
        return [reading.answer for reading in readings]
    return [combine(verdicts) for verdicts in judge(fusion, readings)]


def _encoding(readings: Sequence[Reading]) -> Encoding:
    return encoding_from(row for reading in readings for row in reading.rows)


def _works(readings: Sequence[Reading]) -> list[int]:
    names = (r.sample.group or r.sample.path for r in readings for _ in r.rows)
    return [1 + crc32(name.encode()) for name in names]
