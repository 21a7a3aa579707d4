"""`calliindex export`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from calliindex.cli.output import Failures, say
from calliindex.errors import UsageError
from calliindex.vocabulary import ExportFormat


def export(
    file: Annotated[
        Path | None, typer.Argument(help="A new .csv or .jsonl file, or with --format a folder.")
    ] = None,
    kind: Annotated[
        ExportFormat | None, typer.Option("--format", help="In place of the table.")
    ] = None,
    originals: Annotated[
        Path | None, typer.Option(help="A new folder for the originals and their labels.csv.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines in place of CSV.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write out images, labels and predictions."""
    from calliindex.services.admin import export as exporting
    from calliindex.services.context import open_context

    suffix = file.suffix.lower() if file else ""
    if suffix in (".xlsx", ".xls"):
        raise UsageError("Name a .csv file, which Excel opens, or a .jsonl file.")
    if file and file.exists() and not force:
        raise UsageError(f"{file} exists; name another file or give --force.")
    with open_context() as context, Failures() as failures:
        if originals:
            written, damaged = exporting.write_originals(context, originals)
            for name, cause in damaged:
                failures.add(name, cause)
            say(f"Wrote {written} image(s) to {originals}.")
        if originals and not file:
            return
        if as_json or suffix in (".jsonl", ".json", ".ndjson"):
            with _writing(file, "utf-8") as stream:
                exporting.write_json_lines(context, stream)
        else:
            with _writing(file, "utf-8-sig") as stream:
                exporting.write_csv(context, stream)


@contextmanager
def _writing(file: Path | None, encoding: str) -> Iterator[TextIO]:
    if file is None:
        stream = io.TextIOWrapper(sys.stdout.buffer, encoding, newline="")
        try:
            yield stream
        finally:
            stream.detach()
        return
    draft = file.with_name(f"{file.name}.part")
    try:
        with draft.open("w", encoding=encoding, newline="") as opened:
            yield opened
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
