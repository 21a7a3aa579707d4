"""`calliindex export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from calliindex.cli.output import Failures, say
from calliindex.errors import UsageError
from calliindex.vocabulary import ExportFormat

_UNITS = {ExportFormat.IIIF: "manifest", ExportFormat.CROPS: "crop"}


def export(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="A new .csv or .jsonl file, or standard output if none; with --format, a folder."
        ),
    ] = None,
    kind: Annotated[
        ExportFormat | None, typer.Option("--format", help="In place of the table.")
    ] = None,
    work: Annotated[str | None, typer.Option(help="With --format, only this work.")] = None,
    originals: Annotated[
        Path | None, typer.Option(help="A new folder for the originals and their labels.csv.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines in place of CSV.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write out images, labels and predictions: as a table, or in a format for other programs."""
    if kind is None and work is None:
        _export_table(file, originals, as_json, force)
    elif kind is None:
        raise UsageError("--work goes with --format; the table is of the whole library.")
    elif file is None or originals or as_json or force:
        raise UsageError("--format takes a new folder, and no other option but --work.")
    else:
        _export_folder(kind, file, work)


def _export_folder(kind: ExportFormat, folder: Path, work: str | None) -> None:
    from calliindex.services.context import open_context
    from calliindex.services.exports import formats

    with open_context() as context, Failures() as failures:
        exported = formats.export(context, kind, folder, work)
        for name, cause in exported.failures:
            failures.add(name, cause)
        say(f"Wrote {exported.written} {_UNITS.get(kind, 'page')}(s) to {folder}.")


def _export_table(file: Path | None, originals: Path | None, as_json: bool, force: bool) -> None:
    from calliindex.services.admin.export import write_originals
    from calliindex.services.context import open_context
    from calliindex.services.exports import table

    if file:
        table.check_file(file, force)
    with open_context() as context, Failures() as failures:
        if originals:
            written, damaged = write_originals(context, originals)
            for name, cause in damaged:
                failures.add(name, cause)
            say(f"Wrote {written} image(s) to {originals}.")
        if file:
            table.write_file(context, file, as_json)
        elif not originals:
            table.write_stream(context, sys.stdout.buffer, as_json)
