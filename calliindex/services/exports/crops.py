"""A training set: each character as a PNG file, and a sheet that says whose each label is."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.imaging.encode import to_png
from calliindex.private import new_folder
from calliindex.progress import track
from calliindex.services.admin.export import refuse_style_name, write_sheet
from calliindex.services.annotations import styles
from calliindex.services.context import Context
from calliindex.services.exports.cutouts import upright
from calliindex.services.exports.folder import Exported, image_ids
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.services.pipeline.verdicts import ITS_STYLE
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, Label, Page, Prediction, Writer

_BY_PERSON, _BY_MODEL = "person", "model-labelled"
_FILES_A_FOLDER = 1000
_TERMS = ("rights", "attribution")
_BOX = ("source_x", "source_y", "source_width", "source_height")
# `enqueue` takes the first five as people's labels, and must take all the others as metadata.
_COLUMNS = (
    *("path", "character", "style", "writer", "work"),
    *("character_origin", "model_character", "model_character_confidence"),
    *("style_origin", "model_style", "model_style_confidence", "style_disputed_as"),
    *("writer_origin", "role"),
    *("source_id", "source_image", "source_path", "source_page", *_BOX, "source_turn", *_TERMS),
)

Row = dict[str, Any]


def export(context: Context, folder: Path, work: str | None = None) -> Exported:
    ids, exported = image_ids(context, work), Exported()
    refuse_style_name(folder, styles.known(context))
    new_folder(folder)
    rows = (
        row
        for image_id in track(ids, "Exporting", len(ids))
        for row in _write_image(context, image_id, folder, exported)
    )
    write_sheet(context, folder, _COLUMNS, rows)
    return exported


def _write_image(
    context: Context, image_id: int, folder: Path, exported: Exported
) -> Iterator[Row]:
    with context.database.read() as session:
        about = select(Image.sha256, FIRST_PATH, Label).join(Label).where(Image.id == image_id)
        found = session.execute(about).first()
        page_ids = session.scalars(select(Page.id).filter_by(image_id=image_id)).all()
    if found is None:  # It has been removed meanwhile.
        return
    sha256, path, label = found
    source = {"source_image": sha256, "source_path": path, "work": label.work}
    source |= {name: label.fields.get(name) for name in _TERMS}
    for page_id, decode in decoders(context, page_ids):
        with context.database.read() as session:
            page, rows = session.get(Page, page_id), _rows(session, page_id)
        if page is None:
            return
        try:
            for row in _write_page(page, decode, rows, folder):
                exported.written += 1
                yield row | source
        except BadInputError as error:
            exported.failures.append((path or sha256, f"page {page.number}: {error}"))


def _write_page(
    page: Page, decode: Callable[[], Pixels], rows: Sequence[Row], folder: Path
) -> Iterator[Row]:
    if not rows:
        if not page.found_by:
            raise BadInputError("it has not been indexed; see `calliindex jobs`")
        return
    with within_memory():
        pixels = fitted(decode(), page)
        for row in rows:
            box, id_ = tuple(row[name] for name in _BOX), row["source_id"]
            path = f"images/{id_ // _FILES_A_FOLDER:04}/{id_:07}.png"
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(to_png(upright(pixels, page, box)))
            yield row | {"path": path, "source_page": page.number, "source_turn": page.turn}


def _rows(session: Session, page_id: int) -> list[Row]:
    query = (
        select(Character, Writer.name, Prediction.value, Prediction.confidence)
        .outerjoin(Writer, Writer.id == Character.writer_id)
        .outerjoin(Prediction, ITS_STYLE)
        .where(Character.page_id == page_id, Character.is_present)
        .order_by(Character.position, Character.id)
    )
    return [
        _label("character", one.text, one.reading, one.reading_confidence)
        | _label("style", one.style, predicted, confidence)
        | _label("writer", writer)
        | dict(zip(_BOX, one.box, strict=True))
        | {"style_disputed_as": one.disputed_as, "role": one.role, "source_id": one.id}
        for one, writer, predicted, confidence in session.execute(query)
    ]


def _label(
    name: str, said: str | None, guess: str | None = None, confidence: float | None = None
) -> Row:
    """A guess has a column of its own, so that no reader of the sheet takes it for a label."""
    if said:
        return {name: said, f"{name}_origin": _BY_PERSON}
    if not guess:
        return {}
    return {
        f"{name}_origin": _BY_MODEL,
        f"model_{name}": guess,
        f"model_{name}_confidence": confidence and round(confidence, 4),
    }
