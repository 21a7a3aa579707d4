"""The table of images as a file, in the format that its name asks for."""

import io
from pathlib import Path
from typing import BinaryIO

from calliindex.errors import UsageError
from calliindex.services.admin.export import write_csv, write_json_lines
from calliindex.services.context import Context


def check_file(file: Path, force: bool) -> None:
    if file.suffix.lower() in (".xlsx", ".xls"):
        raise UsageError("Name a .csv file, which Excel opens, or a .jsonl file.")
    if file.exists() and not force:
        raise UsageError(f"{file} exists; name another file or give --force.")


def write_file(context: Context, file: Path, as_json: bool = False) -> None:
    """It takes the file's name only when it is whole."""
    as_json = as_json or file.suffix.lower() in (".jsonl", ".json", ".ndjson")
    draft = file.with_name(f"{file.name}.part")
    try:
        with draft.open("wb") as stream:
            write_stream(context, stream, as_json)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_stream(context: Context, stream: BinaryIO, as_json: bool) -> None:
    text = io.TextIOWrapper(stream, "utf-8" if as_json else "utf-8-sig", newline="")
    try:
        (write_json_lines if as_json else write_csv)(context, text)
    finally:
        text.detach()
