"""`calliindex benchmark`."""

import importlib.util
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from calliindex.benchmarks.ingest.choices import IngestProtocol
from calliindex.benchmarks.recognition import choices
from calliindex.benchmarks.report import LinePlot, MatrixPlot, Report, Table
from calliindex.benchmarks.search.choices import SearchProtocol
from calliindex.benchmarks.style.choices import Method, Protocol
from calliindex.benchmarks.writer.choices import WriterProtocol
from calliindex.cli.demo import SAMPLE
from calliindex.cli.output import AsJson, print_json, print_line, print_table, say
from calliindex.errors import UsageError
from calliindex.vocabulary import Search

app = typer.Typer(help="Measure accuracy and speed, apart from your library.", no_args_is_help=True)


@app.callback()
def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("fontTools", "matplotlib"))):
        raise UsageError("Benchmarks need an extra: pip install 'calliindex[benchmarks]'.")


_TRAIN = typer.Option(exists=True, help="A labelled folder or archive to learn from.")
_TEST = typer.Option(exists=True, help="A labelled folder or archive of other works.")
Large = Annotated[int, typer.Option("--characters", help="In the large library.")]
Rounds = Annotated[int, typer.Option("--rounds", min=1, help="Measurements for each median.")]
ScratchDatabase = Annotated[
    str | None,
    typer.Option("--database-url", help="An empty PostgreSQL database, in place of SQLite."),
]
Out = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder for the JSON and the plots.")
]


@app.command()
def style(
    train: Annotated[Path | None, _TRAIN] = None,
    test: Annotated[Path | None, _TEST] = None,
    protocol: Annotated[list[Protocol] | None, typer.Option(help="Only these splits.")] = None,
    method: Annotated[list[Method] | None, typer.Option(help="Only these methods.")] = None,
    search: Annotated[list[Search] | None, typer.Option(help="Only these searches.")] = None,
    fonts: Annotated[list[Path] | None, typer.Option(help="A further folder of fonts.")] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Accuracy by style and confusion matrices, for each split, method and search."""
    from calliindex.benchmarks.style.run import benchmark_style

    report = benchmark_style(
        train,
        test,
        protocols=protocol or (),
        methods=method or (),
        searches=search or (),
        font_folders=fonts or (),
    )
    show(report, out, as_json)


@app.command()
def search(
    train: Annotated[Path, _TRAIN],
    test: Annotated[Path, _TEST],
    largest: Annotated[int, typer.Option(help="Points in the largest library.")] = 640_000,
    embeddings: Annotated[
        int, typer.Option(min=100, help="Embeddings for the similar search.")
    ] = 1_000_000,
    protocol: Annotated[list[SearchProtocol] | None, typer.Option(help="Only these.")] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Time per point and recall of every index, beside exact FAISS."""
    from calliindex.benchmarks.dataset import load_samples
    from calliindex.benchmarks.search import similar
    from calliindex.benchmarks.search.run import run_on_samples

    samples, chosen = (load_samples(train), load_samples(test)), protocol or list(SearchProtocol)
    parts = []
    if SearchProtocol.DESCRIPTORS in chosen:
        parts.append(run_on_samples(*samples, largest))
    if SearchProtocol.SIMILAR in chosen:
        parts.append(similar.run_on_samples(*samples, embeddings))
    tables = [table for part in parts for table in part.tables]
    notes = [note for part in parts for note in part.notes]
    show(Report("search", tables, parts[0].plots, notes), out, as_json)


@app.command()
def ingest(
    source: Annotated[Path, _TRAIN],
    characters: Annotated[
        int, typer.Option(min=20, help="Images, of a character each, in the large library.")
    ] = 100_000,
    rate_images: Annotated[int, typer.Option(min=1, help="Images for each rate.")] = 1_500,
    protocol: Annotated[list[IngestProtocol] | None, typer.Option(help="Only these.")] = None,
    database_url: Annotated[
        str | None, typer.Option(help="An empty PostgreSQL database, to measure Celery.")
    ] = None,
    broker_url: Annotated[
        str | None, typer.Option(help="An empty Redis database, to measure Celery.")
    ] = None,
    keep: Annotated[
        Path | None, typer.Option(file_okay=False, help="A new folder for the large library.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Another checkout, to time beside this."),
    ] = None,
    pages: Annotated[
        Path | None, typer.Option(exists=True, help="Labelled pages, for --against.")
    ] = None,
    page_count: Annotated[int, typer.Option(min=1, help="How many of those pages.")] = 60,
    rounds: Annotated[int, typer.Option(min=1, help="Runs of each checkout on each input.")] = 3,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Ingest beside a bare loop or another checkout, and the costs of a large library."""
    from calliindex.benchmarks.ingest.run import Comparison, benchmark_ingest

    if pages and not against:
        raise UsageError("Pages are timed beside another checkout; give --against too.")
    comparison = Comparison(against, pages, page_count, rounds) if against else None
    report = benchmark_ingest(
        source,
        characters,
        rate_images,
        protocol or (),
        database_url,
        broker_url,
        keep,
        _announce,
        comparison,
    )
    show(report, out, as_json)


@app.command()
def changes(
    source: Annotated[
        Path | None,
        typer.Option(exists=True, help="Labelled single characters, in place of the sample."),
    ] = None,
    characters: Large = 1_000_000,
    small: Annotated[int, typer.Option(min=40, help="Characters in the small one.")] = 10_000,
    rounds: Rounds = 7,
    database_url: ScratchDatabase = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The cost of small changes and of questions, in a large library beside a small one."""
    from calliindex.benchmarks.changes.run import benchmark_changes

    source = source or SAMPLE / "library.zip"
    report = benchmark_changes(source, characters, small, rounds, database_url, _announce)
    show(report, out, as_json)


@app.command()
def recognition(
    test: Annotated[Path | None, _TEST] = None,
    train: Annotated[Path | None, _TRAIN] = None,
    pages: Annotated[Path | None, typer.Option(exists=True, help="Labelled pages.")] = None,
    glyphs: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder of glyph sheets.")
    ] = None,
    boxed: Annotated[Path | None, typer.Option(exists=True, help="Pages with a boxes.csv.")] = None,
    texts: Annotated[Path | None, typer.Option(exists=True, help="Transcribed pages.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(exists=True, help="Pictures without Chinese writing.")
    ] = None,
    split: Annotated[
        choices.Split, typer.Option(help="Which part of --pages, --glyphs and --boxed.")
    ] = choices.Split.TEST,
    most: Annotated[
        int | None, typer.Option(min=1, help="Images to take from each input, for a quick look.")
    ] = None,
    dinov2: Annotated[
        Path | None, typer.Option(exists=True, help="DINOv2-small as ONNX, for comparison.")
    ] = None,
    protocol: Annotated[list[choices.Protocol] | None, typer.Option(help="Only these.")] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The default recogniser on characters and pages, its calibration, and similar search."""
    from calliindex.benchmarks.recognition.run import Data, benchmark_recognition

    data = Data(train, test, pages, glyphs, boxed, texts, pictures, dinov2, split, most)
    show(benchmark_recognition(data, protocol or ()), out, as_json)


@app.command()
def dictionary(
    characters: Large = 1_000_000,
    small: Annotated[int, typer.Option(min=2000, help="Characters in the small one.")] = 10_000,
    rounds: Rounds = 3,
    database_url: ScratchDatabase = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """A first page of a character's or a phrase's hits, in a large library beside a small one."""
    from calliindex.benchmarks.dictionary.run import benchmark_dictionary

    show(benchmark_dictionary(characters, small, rounds, database_url), out, as_json)


@app.command()
def text(
    texts: Annotated[Path | None, typer.Option(exists=True, help="Transcribed pages.")] = None,
    glyphs: Annotated[Path | None, typer.Option(exists=True, help="Glyph sheets.")] = None,
    split: Annotated[str, typer.Option(help="Of those sheets.")] = "test",
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Reading and aligning, beside RapidOCR if the peers extra is installed."""
    from calliindex.benchmarks.text.run import benchmark_text

    show(benchmark_text(texts, glyphs, split), out, as_json)


@app.command()
def writer(
    writers: Annotated[
        Path | None, typer.Option(exists=True, help="Many samples of each writer's characters.")
    ] = None,
    calligraphers: Annotated[
        Path | None, typer.Option(exists=True, help="Many different characters by each writer.")
    ] = None,
    exclude: Annotated[
        Path | None, typer.Option(exists=True, help="Images that are never to be questioned.")
    ] = None,
    pen_pages: Annotated[
        Path | None, typer.Option(exists=True, help="Two pages by each writer.")
    ] = None,
    glyphs: Annotated[
        Path | None, typer.Option(exists=True, help="The glyph sheets that hold pen-names.")
    ] = None,
    split: Annotated[str, typer.Option(help="Of those sheets.")] = "pen-test",
    protocol: Annotated[list[WriterProtocol] | None, typer.Option(help="Only these.")] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The publication's table and plots, with strangers, other pens and media, and speed."""
    from calliindex.benchmarks.writer.run import benchmark_writer

    report = benchmark_writer(
        writers,
        calligraphers,
        pen_pages=pen_pages,
        glyphs=glyphs,
        split=split,
        protocols=protocol or (),
        exclude=exclude,
    )
    show(report, out, as_json)


@app.command()
def rescan(
    files: Annotated[int, typer.Option(min=1, help="Files in the folder.")] = 100_000,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The cost of scanning an unchanged folder, beside a bare directory walk."""
    from calliindex.benchmarks.rescan.run import benchmark_rescan

    show(benchmark_rescan(files), out, as_json)


@app.command()
def web(
    characters: Annotated[int, typer.Option(min=1001, help="In the larger gallery.")] = 100_000,
    clients: Annotated[int, typer.Option(min=1, max=100, help="Clients at once.")] = 20,
    files: Annotated[int, typer.Option(min=1, max=10_000, help="Files to ingest.")] = 300,
    page: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A scan to ask about and show.")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """The gallery as a library grows, a query over HTTP, and browsing while the server is busy."""
    from calliindex.benchmarks.web.run import benchmark_web

    show(benchmark_web(characters, clients, files, page), out, as_json)


def show(report: Report, out: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(asdict(report))
    else:
        for table in report.tables:
            print_table(table.title, table.rows)
        for plot in report.plots:
            print_table(plot.title, _as_rows(plot))
        for note in report.notes:
            print_line(note)
    if out:
        from calliindex.benchmarks.output import save_report

        save_report(report, out)
        say(f"The JSON and the plots are in {out}.")


def _as_rows(plot: LinePlot | MatrixPlot) -> list[dict[str, object]]:
    if isinstance(plot, MatrixPlot):
        return [
            {"true style": name, **dict(zip(plot.columns, counts, strict=True))}
            for name, counts in zip(plot.rows, plot.counts, strict=True)
        ]
    rows: dict[float, dict[str, object]] = {}
    for name, points in plot.lines.items():
        for x, y in points:
            rows.setdefault(x, {plot.x_label: x})[name] = y
    return [rows[x] for x in sorted(rows)]


def _announce(table: Table) -> None:
    """Show each table as soon as it is known, since a run takes long."""
    with redirect_stdout(sys.stderr):
        print_table(table.title, table.rows)
