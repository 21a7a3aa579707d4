"""Images cut and encoded once, so that many libraries can be asked about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from zlib import crc32

import numpy as np

from calliindex.benchmarks.dataset import Sample, map_images
from calliindex.benchmarks.recognition.inputs import changed
from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
from calliindex.imaging.ink.glyph import Glyph
from calliindex.services.pipeline.find import find
from calliindex.style import encoder
from calliindex.style.encoding import Encoding
from calliindex.style.examples import Examples
from calliindex.style.fusion import Fusion
from calliindex.style.published.vote import Verdict
from calliindex.style.summary import Summary, combine
from calliindex.vocabulary import Layout, Role

Character = tuple[Role, Glyph]


@dataclass(frozen=True)
class Reading:
    """One image's main text in reading order, then its captions."""

    sample: Sample
    main: int
    """How many of the characters are main text."""
    glyphs: list[Glyph]
    encoding: Encoding


def read(samples: Sequence[Sample], change: str | None = None) -> list[Reading]:
    """Read images as a query does. An unreadable one has no characters."""
    found = map_images(partial(characters, change), [sample.data for sample in samples])
    readings = []
    for sample, cells in zip(samples, found, strict=True):
        main = sum(role is Role.MAIN for role, _ in cells)
        glyphs = [glyph for _, glyph in cells]
        readings.append(Reading(sample, main, glyphs, encoder.encode(glyphs)))
    return readings


def characters(change: str | None, data: bytes) -> list[Character]:
    try:
        pixels = changed(decode(data), change) if change else decode(data)
    except BadInputError:
        return []
    regions = find(pixels, Layout.AUTO).regions
    return [(r.role, one.glyph) for r in regions for one in r.characters]


def library(readings: Iterable[Reading]) -> Fusion:
    """The recogniser of a library that holds these images, each labelling its main text.

    A group stands for a work. Every character is an example, as one labelled alone would be.
    """
    labelled = [reading for reading in readings if reading.main]
    if not labelled:
        return Fusion()
    encoding = _joined((reading.encoding, reading.main) for reading in labelled)
    samples = [reading.sample for reading in labelled for _ in range(reading.main)]
    return Fusion(Examples(encoding, [str(s.style) for s in samples], list(map(_work, samples))))


def judge(fusion: Fusion, readings: Sequence[Reading]) -> list[list[Verdict]]:
    """Each image's verdicts, from one batch."""
    encoding = _joined((reading.encoding, None) for reading in readings)
    works = [_work(reading.sample) for reading in readings for _ in reading.glyphs]
    verdicts = iter(fusion.classify(encoding, works))
    return [[next(verdicts) for _ in reading.glyphs] for reading in readings]


def answer(fusion: Fusion, readings: Sequence[Reading]) -> list[Summary]:
    return [
        combine(verdicts[: reading.main], verdicts[reading.main :])
        for reading, verdicts in zip(readings, judge(fusion, readings), strict=True)
    ]


def _work(sample: Sample) -> int:
    return 1 + crc32((sample.group or sample.path).encode())


def _joined(parts: Iterable[tuple[Encoding, int | None]]) -> Encoding:
    """The first so many characters of each, or all."""
    rows = ([column[:count] for column in vars(encoding).values()] for encoding, count in parts)
    return Encoding(*map(np.concatenate, zip(*rows, strict=True)))
