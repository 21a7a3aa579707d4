"""Writing each page's document beside a picture that its coordinates fit."""

import hashlib
import io
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import PIL.Image
from PIL import ExifTags
from sqlalchemy import select

from calliindex.errors import BadInputError
from calliindex.imaging.encode import to_png
from calliindex.interchange.layout import Document, Mark
from calliindex.private import new_folder
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.context import Context
from calliindex.services.exports.folder import Exported, image_ids
from calliindex.services.exports.page_layout import document_of
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.store import originals
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Image, Page

_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}
_LONGEST_STEM = 50  # At four bytes a letter, a name still fits every file system.


def export_pages(
    context: Context, folder: Path, work: str | None, write: Callable[[Document], bytes]
) -> Exported:
    ids, exported = image_ids(context, work), Exported()
    new_folder(folder)
    for image_id in ids:
        with context.database.read() as session:
            image = session.execute(select(Image.sha256, FIRST_PATH).filter_by(id=image_id)).first()
            pages = session.scalars(select(Page.id).filter_by(image_id=image_id)).all()
        if image is None:
            continue
        sha256, path = image[0], image[1] or image[0]
        stem = re.sub(r"[^\w-]+", "_", PurePosixPath(path).stem)[:_LONGEST_STEM].lstrip("-")
        for page_id, decode in decoders(context, pages):
            with context.database.read() as session:
                rows = next(load_pages(session, [page_id]))
                if not rows:
                    continue
                page, document = rows[0].page, document_of(session, rows[0], sha256)
                session.expunge(page)
            is_book = len(pages) > 1
            name = f"{stem}-{sha256[:12]}" + (f"-{page.number:04}" if is_book else "")
            try:
                if not (page.found_by or document.blocks):
                    raise BadInputError("it has not been described; see `calliindex status`")
                original = None if is_book else _plain_original(context, sha256, page)
                picture, suffix = original or (to_png(fitted(decode(), page)), ".png")
            except BadInputError as error:
                where = f"{path}, page {page.number}" if is_book else path
                exported.failures.append((where, str(error)))
                continue
            if not original:
                document.marks[Mark.COPY] = hashlib.sha256(picture).hexdigest()
            document.image_name = name + suffix
            (folder / document.image_name).write_bytes(picture)
            (folder / f"{name}.xml").write_bytes(write(document))
            exported.written += 1
    return exported


def _plain_original(context: Context, sha256: str, page: Page) -> tuple[bytes, str] | None:
    """The file and its suffix, if every program will show it as we do."""
    with context.database.read() as session:
        data = originals.get(session, sha256)
    try:
        with PIL.Image.open(io.BytesIO(data), formats=list(_SUFFIXES)) as picture:
            is_upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
            suffix = _SUFFIXES.get(picture.format or "")
            fits = is_upright and picture.size == (page.width, page.height)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None
    return (data, suffix) if fits and suffix else None
