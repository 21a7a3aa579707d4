"""Labelled images held in memory, so that a benchmark needs no library."""

import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from calliindex.benchmarks.scratch import scratch_settings
from calliindex.errors import BadInputError, CalliindexError
from calliindex.imaging.decode import Pixels, decode
from calliindex.imaging.ink import Glyph, find_ink
from calliindex.progress import track
from calliindex.settings import load_settings
from calliindex.sources.base import Labels
from calliindex.sources.labelling import Labeller, is_system_file
from calliindex.sources.opening import open_source
from calliindex.threads import limit_threads
from calliindex.vocabulary import StyleNames

Item = TypeVar("Item")
Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    path: str
    data: bytes
    style: str | None = None
    writer: str | None = None
    character: str | None = None
    group: str | None = None
    """One work or one hand. Splits by group never put it on both sides."""
    fields: dict[str, str] = field(default_factory=dict)

    def pixels(self) -> Pixels:
        try:
            return decode(self.data)
        except BadInputError as error:
            raise CalliindexError(f"{self.path}: {error}.") from error


def load_files(
    source: Path, is_wanted: Callable[[Labels], object] = lambda _: True
) -> list[Sample]:
    """The files of a folder or archive, with any labels that they have, in order of path."""
    samples = []
    try:
        with scratch_settings() as settings, open_source(str(source), settings) as opened:
            labeller = Labeller(opened, StyleNames())
            for entry in opened.entries():
                said = labeller.labels(entry)
                if is_wanted(said) and not is_system_file(entry.path):
                    samples.append(
                        Sample(
                            path=entry.path,
                            data=entry.read(),
                            style=said.style or said.folder_style,
                            writer=said.writer,
                            character=said.character,
                            group=said.fields.get("group") or said.work or said.writer,
                            fields=said.fields,
                        )
                    )
    except BadInputError as error:
        raise CalliindexError(f"{source}: {error}.") from error
    return sorted(samples, key=lambda sample: sample.path)


def load_samples(source: Path) -> list[Sample]:
    """Every file that has a style or a writer."""
    samples = load_files(source, lambda said: said.style or said.folder_style or said.writer)
    if not samples:
        raise CalliindexError(f"{source} has no labelled images; add a labels.csv at its root.")
    return samples


def load_styled(source: Path) -> list[Sample]:
    samples = [sample for sample in load_samples(source) if sample.style]
    if not samples:
        raise CalliindexError(f"{source} has no images with a style; label them in labels.csv.")
    return samples


def glyphs_of(samples: Iterable[Sample]) -> list[Glyph]:
    """Of those that can be read and show ink."""
    glyphs = []
    for sample in samples:
        with suppress(BadInputError):
            glyphs.append(find_ink(decode(sample.data)))
    return [glyph for glyph in glyphs if glyph]


def spread(items: Sequence[Item], most: int | None) -> list[Item]:
    """At most so many, evenly spaced."""
    count = min(len(items), most or len(items))
    return [items[place * len(items) // count] for place in range(count)]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def with_whole(items: Sequence[Item], key: Callable[[Item], str]) -> list[tuple[str, list[Item]]]:
    """The rows of a table: all the items, and then each group of them if there are several."""
    groups = grouped(items, key)
    return [
        ("all", list(items)),
        *((name, groups[name]) for name in sorted(groups) if len(groups) > 1),
    ]


def worker_pool() -> ProcessPoolExecutor:
    """CALLIINDEX_WORKERS processes, of one thread each."""
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(load_settings().workers, spawn, limit_threads)


def map_images(
    function: Callable[[Item], Result], items: Sequence[Item], title: str = "Describing"
) -> list[Result]:
    """Apply a module-level function in a pool of its own, keeping the order."""
    with worker_pool() as pool:
        return list(track(pool.map(function, items, chunksize=32), title, len(items)))
