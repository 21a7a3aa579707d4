"""Writing the library out: a table of its images, or the originals with a sheet."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError, UsageError
from calliindex.imaging.formats.signatures import identify
from calliindex.private import new_folder
from calliindex.progress import track
from calliindex.services.admin import export_parts
from calliindex.services.admin.export_names import FileNames
from calliindex.services.annotations import styles
from calliindex.services.context import Context
from calliindex.sources.content import STYLES_NAME
from calliindex.sources.labelling import SHEET_NAMES
from calliindex.sources.sheets.cells import guard
from calliindex.sources.sheets.headings import metadata_heading
from calliindex.store import originals
from calliindex.store.locations import FIRST_PATH, FIRST_URI
from calliindex.store.models import (
    DeclaredStyle,
    Image,
    ImagePrediction,
    Label,
)
from calliindex.vocabulary import METADATA, StyleNames

_LABELS = ("style", "writer", "character", "work")
_COLUMNS = ("image", "path", "location", *_LABELS, "predicted", "confidence", "model")


def write_csv(context: Context, stream: TextIO) -> None:
    """One row an image. Open the stream as utf-8-sig, without which Excel misreads Chinese."""
    with context.database.read() as session:
        headings = _headings(session, _COLUMNS)
        rows = (record | {"date": None} | _cells(record, headings) for record in _records(session))
        _write_rows(stream, [*_COLUMNS, *headings.values()], rows)


def write_json_lines(context: Context, stream: TextIO) -> None:
    with context.database.read() as session:
        for record in _records(session):
            stream.write(json.dumps(record, ensure_ascii=False) + "\n")


def write_originals(context: Context, folder: Path) -> tuple[int, list[tuple[str, str]]]:
    """Fill a new folder that `enqueue` reads back to the same images and labels.

    Returns how many were written, and the name and cause of each that is not there whole.
    """
    known = styles.known(context)
    refuse_style_name(folder, known)
    (new_folder(folder) / "images").mkdir()
    names, rows, failures, written = FileNames(known), [], [], 0
    with context.database.read() as session:
        annotated = export_parts.annotated_images(session)
        columns = ["path", *["page", "box"] * bool(annotated), *_LABELS]
        headings = _headings(session, columns, export_parts.metadata_names(session))
        for record in track(_records(session), "Exporting"):
            own_path = record["path"] or record["image"]
            try:
                data = originals.get(session, record["image"])
            except BadInputError as error:
                failures.append((own_path, f"image {record['image']:.12}: {error}"))
                continue
            path = f"images/{names.choose(own_path, identify(data))}"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
            whole = {"path": path, **{key: record[key] for key in _LABELS}}
            rows.append(whole := whole | _cells(record, headings))
            written += 1
            if record["image"] in annotated:
                parts = export_parts.part_rows(session, record["image"])
                for part in parts.rows:
                    cells = {key: part[key] for key in part.keys() - {"metadata"}}
                    if part["page"] or part["box"]:
                        rows.append({"path": path} | cells | _cells(part, headings))
                    else:
                        whole |= cells
                if lost := " or ".join(sorted(parts.left_out)):
                    failures.append((own_path, f"a sheet cannot hold its {lost}; a backup does"))
    write_sheet(context, folder, [*columns, *headings.values()], rows)
    return written, failures


def refuse_style_name(folder: Path, known: StyleNames) -> None:
    if known.find(folder.resolve().name):
        raise UsageError(f"Name the folder otherwise: {folder.name} would label what is in it.")


def write_sheet(
    context: Context, folder: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    """A folder's labels.csv, and the declared styles without which it could not be read back."""
    with context.database.read() as session:
        declared = sorted(session.scalars(select(DeclaredStyle.name)))
    if declared:
        (folder / STYLES_NAME).write_text("\n".join(declared) + "\n", encoding="utf-8")
    with (folder / SHEET_NAMES[0]).open("w", encoding="utf-8-sig", newline="") as stream:
        _write_rows(stream, columns, rows)


def _records(session: Session) -> Iterator[dict[str, Any]]:
    rows = session.execute(
        select(Image.sha256, FIRST_PATH, FIRST_URI, Label, ImagePrediction)
        .join(Label, Label.image_id == Image.id)
        .outerjoin(ImagePrediction, (ImagePrediction.image_id == Image.id) & Label.style.is_(None))
        .order_by(Image.id)
        .execution_options(yield_per=1000)
    )
    for sha256, path, uri, label, prediction in rows:
        yield {
            "image": sha256,
            "path": path,
            "location": uri,
            **{column: getattr(label, column) for column in _LABELS},
            "predicted": prediction and prediction.style,
            "confidence": prediction and round(prediction.confidence, 4),
            "model": prediction and prediction.model,
            "date": label.date,
            "metadata": label.fields,
        }


def _headings(session: Session, ours: Sequence[str], further: Iterable[str] = ()) -> dict[str, str]:
    """For each metadata field, which may share its name with one of our columns."""
    all_fields = session.scalars(select(Label.fields).execution_options(yield_per=5000))
    return {
        name: METADATA + name if name in ours else metadata_heading(name)
        for name in sorted({name for fields in all_fields for name in fields}.union(further))
    }


def _cells(record: Mapping[str, Any], headings: Mapping[str, str]) -> dict[str, str]:
    return {headings[name]: value for name, value in record["metadata"].items()}


def _write_rows(stream: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # Where the list separator is a semicolon, an unquoted "a;=b" would become a formula.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(guard, columns))
    for row in rows:
        values = (row.get(column) for column in columns)
        writer.writerow(guard(value) if isinstance(value, str) else value for value in values)
