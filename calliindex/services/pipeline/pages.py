"""The pixels of stored pages, for the jobs that work a page at a time."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import TypedDict

import numpy as np
import PIL.Image
from sqlalchemy import exists, select, update
from sqlalchemy.orm import aliased

from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import (
    HEAD_BYTES,
    Locator,
    Pixels,
    decode_page,
    locate_pages,
    may_be_book,
)
from calliindex.services.context import Context
from calliindex.services.pipeline.find import read_pages
from calliindex.settings import Settings
from calliindex.store import originals
from calliindex.store.models import Image, Page

_second = aliased(Page)
IS_BOOK = exists().where(_second.image_id == Image.id, _second.number == 2).correlate(Image)


class Contents(TypedDict):
    """What it takes to read any page of a book, and trust it, without reading the rest."""

    size: int
    checksums: list[int]
    pages: list[Locator]


_Book = tuple[originals.Reader, list[Locator]]


@within_memory()
def survey(context: Context, sha256: str) -> Contents | None:
    """None for a file of one page."""
    database, settings = context.database, context.settings
    with database.read() as session:
        if not may_be_book(originals.head(session, sha256, HEAD_BYTES)):
            return None
    size, checksums = originals.verify(database, sha256)
    with originals.Reader(database, sha256, size, checksums).open() as file:
        pages = locate_pages(file, settings.max_megapixels, settings.max_pages)
    return Contents(size=size, checksums=checksums, pages=pages) if len(pages) > 1 else None


@within_memory()
def decode_only_page(
    context: Context, sha256: str, data: bytes | None = None
) -> tuple[Pixels, int]:
    """Also returns the file's size. `data` is its bytes, if they have been read already."""
    if data is None:
        with context.database.read() as session:
            data = originals.get(session, sha256)
    return next(read_pages(data, context.settings)), len(data)


def decoders(
    context: Context, page_ids: Sequence[int]
) -> Iterator[tuple[int, Callable[[], Pixels]]]:
    """Each page that still exists, and a call that decodes it or raises `BadInputError`."""
    with context.database.read() as session:
        rows = session.execute(
            select(Image.sha256, IS_BOOK, Page.id, Page.number)
            .join(Page)
            .where(Page.id.in_(page_ids))
            .order_by(Image.id, Page.number)
        ).all()
    for (sha256, is_book), pages in groupby(rows, lambda row: row[:2]):
        book = cache(partial(_open_book, context, sha256)) if is_book else lambda: None
        for *_, page_id, number in pages:
            yield page_id, partial(_decode, context, sha256, book, number)


def _open_book(context: Context, sha256: str) -> _Book | None:
    with context.database.read() as session:
        contents = session.scalar(select(Image.contents).filter_by(sha256=sha256))
    # One from an older library is surveyed once, by the first job that needs it.
    if contents is None and (found := survey(context, sha256)):
        contents = dict(found)
        with context.database.write() as session:
            session.execute(update(Image).filter_by(sha256=sha256).values(contents=contents))
    if contents is None:
        return None
    reader = originals.Reader(context.database, sha256, contents["size"], contents["checksums"])
    return reader, contents["pages"]


@within_memory()
def _decode(context: Context, sha256: str, book: Callable[[], _Book | None], number: int) -> Pixels:
    reader, pages = book() or (None, [])
    if number > max(1, len(pages)):
        raise BadInputError("the file has no such page")
    if reader is None:
        return decode_only_page(context, sha256)[0]
    with reader.open() as file:
        return decode_page(file, pages[number - 1], context.settings.max_megapixels)


def fitted(pixels: Pixels, page: Page) -> Pixels:
    """At the size that the page's boxes are in, which an older decoder may have given."""
    if not page.width or pixels.shape[:2] == (page.height, page.width):
        return pixels
    return np.asarray(PIL.Image.fromarray(pixels).resize((page.width, page.height)))


def count_pages(data: bytes, settings: Settings) -> int:
    if not may_be_book(data):
        return 1
    return len(locate_pages(io.BytesIO(data), settings.max_megapixels, settings.max_pages))
