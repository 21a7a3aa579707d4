"""`benchmark recognition`: the default recogniser, with an empty library and with a full one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from calliindex.benchmarks.dataset import Sample, glyphs_of, load_files, load_samples, spread
from calliindex.benchmarks.pages import memory
from calliindex.benchmarks.pages import run as pages
from calliindex.benchmarks.pages.boxes import load_boxed
from calliindex.benchmarks.recognition import accuracy, inputs
from calliindex.benchmarks.recognition.choices import Protocol, Split
from calliindex.benchmarks.recognition.encoder import Dinov2, similar_table, speed_table
from calliindex.benchmarks.recognition.libraries import library_curve, own_label_table
from calliindex.benchmarks.recognition.reading import Reader, Reading, library, open_reader
from calliindex.benchmarks.report import LinePlot, Report, Table
from calliindex.benchmarks.style.splits import in_store_order
from calliindex.errors import CalliindexError, UsageError
from calliindex.imaging.ink import Glyph
from calliindex.services.pipeline.models import embedding_version
from calliindex.style.fusion import VERSION
from calliindex.style.summary import UNCERTAIN_BELOW

_SOME_GLYPHS = 30


@dataclass(frozen=True)
class Data:
    """The command's options of these names."""

    train: Path | None = None
    test: Path | None = None
    pages: Path | None = None
    glyphs: Path | None = None
    boxed: Path | None = None
    texts: Path | None = None
    pictures: Path | None = None
    dinov2: Path | None = None
    split: Split = Split.TEST
    most: int | None = None


class _Inputs:
    """All are loaded at once, so that a bad one is refused early. Each is asked at most once."""

    def __init__(self, data: Data, reader: Reader) -> None:
        def load(source: Path | None, loader: Callable[[Path], list[Sample]]) -> list[Sample]:
            return spread(loader(source), data.most) if source else []

        def characters(source: Path) -> list[Sample]:
            return in_store_order(load_samples(source))

        def styled_pages(source: Path) -> list[Sample]:
            styled = (page for page in load_samples(source) if page.style)
            return [page for page in styled if page.fields.get("split", data.split) == data.split]

        self.reader = reader
        self.train, self.test = load(data.train, characters), load(data.test, characters)
        self.pages = load(data.pages, styled_pages)
        self.texts = load(data.texts, lambda at: load_files(at, lambda said: said.character))
        self.pictures = load(data.pictures, load_files)
        self.glyphs = inputs.sheet_glyphs(data.glyphs, data.split, data.most) if data.glyphs else []
        self.boxed = spread(load_boxed(data.boxed, data.split), data.most) if data.boxed else []
        self.dinov2 = Dinov2(data.dinov2) if data.dinov2 else None

    @cached_property
    def known(self) -> list[Reading]:
        return self.reader.read(self.train)

    @cached_property
    def unseen(self) -> list[Reading]:
        readings = self.reader.read(self.test)
        if not any(reading.rows for reading in readings):
            raise CalliindexError("No writing was found in any test image that has a style.")
        return readings

    @cached_property
    def read_pages(self) -> list[Reading]:
        return self.reader.read(self.pages)

    @cached_property
    def read_texts(self) -> list[Reading]:
        return self.reader.read(self.texts)

    @cached_property
    def libraries(self) -> accuracy.Libraries:
        return {"empty": None, **({"full": library(self.known)} if self.train else {})}

    @cached_property
    def some_glyphs(self) -> list[Glyph]:
        if glyphs := glyphs_of(self.test[:_SOME_GLYPHS]):
            return glyphs
        raise CalliindexError("No ink was found in the test images.")


def benchmark_recognition(data: Data, protocols: Sequence[Protocol] = ()) -> Report:
    """Run the protocols; with none named, all but `large` that the data allows."""
    with open_reader() as reader:
        given = _Inputs(data, reader)
        chosen, notes = _plan(given, data, protocols)
        found = [part for protocol in chosen for part in _run(protocol, given)]
    if not data.dinov2 and {Protocol.SIMILAR, Protocol.SPEED} & set(chosen):
        notes.append("Left out: DINOv2 needs --dinov2, which training/export_dinov2.py writes.")
    notes.append(
        f"{embedding_version()}, fusion {VERSION}; split {data.split}; the full library has "
        f"{len(given.train):,} images. An answer is uncertain below a confidence of "
        f"{UNCERTAIN_BELOW}."
    )
    tables = [part for part in found if isinstance(part, Table) and part.rows]
    return Report("recognition", tables, [p for p in found if isinstance(p, LinePlot)], notes)


def _plan(
    given: _Inputs, data: Data, named: Sequence[Protocol]
) -> tuple[list[Protocol], list[str]]:
    """A protocol that lacks its input is an error if it was named, and else a note."""
    split = f"split={data.split}"
    needs: dict[Protocol, tuple[object, str]] = {
        Protocol.GLYPHS: (given.glyphs, f"--glyphs with styles and {split}"),
        Protocol.LIBRARIES: (given.test and given.train, "--train and --test with styles"),
        Protocol.PAGES: (given.pages, f"--pages with styles and {split}"),
        Protocol.BOXES: (given.boxed, f"--boxed with {split}"),
        Protocol.COUNTS: (given.texts, "--texts with transcriptions"),
        Protocol.ROUGH: (
            given.pages or [page for page in given.texts if page.style],
            f"--texts with styles, or --pages with styles and {split}",
        ),
        Protocol.NON_WRITING: (given.pictures or not data.pictures, "--pictures with files in it"),
        Protocol.SIMILAR: ([s for s in given.test if s.group][1:], "--test with a group column"),
    }
    chosen, notes = [], []
    for protocol in dict.fromkeys(named or (one for one in Protocol if one != Protocol.LARGE)):
        present, option = needs.get(protocol, (given.test, "--test with styles"))
        if present:
            chosen.append(protocol)
            continue
        complaint = f"The {protocol} protocol needs {option}."
        if named:
            raise UsageError(complaint)
        notes.append(f"Left out: {complaint}")
    return chosen, notes


def _run(protocol: Protocol, given: _Inputs) -> Sequence[Table | LinePlot]:
    reader = given.reader
    runs: dict[Protocol, Callable[[], Sequence[Table | LinePlot]]] = {
        Protocol.CHARACTERS: lambda: accuracy.character_results(given.libraries, given.unseen),
        Protocol.GLYPHS: lambda: [accuracy.source_table("One glyph", reader.read(given.glyphs))],
        Protocol.ROUGH: lambda: [
            accuracy.rough_table(reader, {"texts": given.read_texts, "pages": given.read_pages})
        ],
        Protocol.CHANGES: lambda: [accuracy.change_table(reader, given.libraries, given.unseen)],
        Protocol.SINGLES: lambda: [accuracy.single_table(reader, given.unseen)],
        Protocol.PAGES: lambda: [accuracy.page_table(given.libraries, given.read_pages)],
        Protocol.BOXES: lambda: [pages.box_table(reader, given.boxed)],
        Protocol.COUNTS: lambda: pages.count_tables(given.read_texts),
        Protocol.CUTTING: lambda: [
            pages.counted_table(given.read_pages),
            pages.composed_table(reader, given.test),
        ],
        Protocol.LIBRARIES: lambda: library_curve(given.known, given.unseen),
        Protocol.OWN_LABELS: lambda: [own_label_table(given.unseen)],
        Protocol.NON_WRITING: lambda: pages.non_writing_tables(
            reader.read(given.pictures or inputs.non_writing())
        ),
        Protocol.SIMILAR: lambda: [similar_table(given.unseen, given.dinov2)],
        Protocol.SPEED: lambda: [speed_table(given.some_glyphs, given.dinov2)],
        Protocol.MEMORY: lambda: [memory.table("A large page", given.some_glyphs, memory.PAGE)],
        Protocol.LARGE: lambda: [memory.table("Huge scans", given.some_glyphs, *memory.HUGE)],
    }
    return runs[protocol]()
