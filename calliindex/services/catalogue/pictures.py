"""Stored pages and characters as pixels, for showing."""

import hashlib
import io
from collections.abc import Iterator
from itertools import count

import numpy as np
import PIL.Image
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.containers import Box
from calliindex.errors import within_memory
from calliindex.imaging.decode import Pixels, decode
from calliindex.imaging.preview import shrink, to_jpeg
from calliindex.imaging.turning import turned
from calliindex.services.context import Context
from calliindex.services.pipeline.models import FINDER
from calliindex.services.pipeline.pages import fitted
from calliindex.store import originals
from calliindex.store.models import Character, Image, OriginalChunk, Page

_SCROLL = 4
"""A picture more than this many times as long as it is broad would shrink to a thread."""


@within_memory()
def page_pixels(session: Session, image_id: int, number: int) -> tuple[Pixels, float] | None:
    """A page, perhaps reduced, and its size as a share of the original's."""
    page = session.scalar(select(Page).filter_by(image_id=image_id, number=number))
    if page is None or not page.width:
        return None
    if page.preview:
        pixels = decode(page.preview)
    else:
        pixels = fitted(
            decode(originals.get(session, session.get_one(Image, image_id).sha256)), page
        )
    return pixels, pixels.shape[1] / page.width


def page_jpeg(context: Context, sha256: str, number: int, side: int | None = None) -> bytes | None:
    """A page for viewing, or with `side` its thumbnail. It is never the original's own bytes."""
    with context.database.read() as session:
        row = session.execute(
            select(Page.image_id, Page.preview)
            .join(Image)
            .where(Image.sha256 == sha256, Page.number == number)
        ).first()
        if row and row.preview:
            return _reduced(row.preview, side) if side else bytes(row.preview)
        found = page_pixels(session, row.image_id, number) if row else None
    if found is None:
        return None
    return to_jpeg(thumbnail(found[0], side) if side else found[0])


def _reduced(preview: bytes, side: int) -> bytes:
    picture = PIL.Image.open(io.BytesIO(preview))
    picture.draft(None, (side, side))  # A JPEG decodes much faster at a fraction of its size.
    return to_jpeg(thumbnail(np.asarray(picture), side))


def character_tag(context: Context, character_id: int) -> str:
    """Changes whenever a character's picture may have, as when its box is moved."""
    with context.database.read() as session:
        row = session.execute(
            select(Character, Page.found_by, Page.turn)
            .join(Page)
            .where(Character.id == character_id)
        ).first()
    return hashlib.sha256(repr(row and (row[0].box, *row[1:])).encode()).hexdigest()[:16]


def is_final(context: Context, sha256: str, number: int) -> bool:
    """Whether a page's pictures will stay as they are. Ask before making one."""
    with context.database.read() as session:
        page = select(Page.found_by).filter_by(number=number).join(Image).filter_by(sha256=sha256)
        return session.scalar(page) == FINDER


def is_whole(context: Context, sha256: str) -> bool:
    digest = hashlib.sha256()
    for chunk in original_chunks(context, sha256):
        digest.update(chunk)
    return digest.hexdigest() == sha256


def original_chunks(context: Context, sha256: str) -> Iterator[bytes]:
    """A piece at a time, holding no connection while a slow reader takes it."""
    for position in count():
        with context.database.read() as session, within_memory():
            # Bytes that were staged but never decoded are not given out.
            chunk = session.scalar(
                select(OriginalChunk.data)
                .join(Image, Image.sha256 == OriginalChunk.sha256)
                .where(OriginalChunk.sha256 == sha256, OriginalChunk.position == position)
            )
        if chunk is None:
            return
        yield chunk


def thumbnail(pixels: Pixels, side: int) -> Pixels:
    """At most `side` pixels each way. A long scroll shows its beginning: its right end, or top."""
    height, width = pixels.shape[:2]
    if max(height, width) > _SCROLL * min(height, width) and max(height, width) > side:
        pixels = pixels[: 2 * width, -2 * height :]
    return shrink(np.ascontiguousarray(pixels), side / max(pixels.shape[:2]))


def character_pixels(session: Session, character_id: int) -> Pixels | None:
    character = session.get(Character, character_id)
    found = character and page_pixels(session, character.image_id, character.page)
    if not (character and found):
        return None
    return turned(cut_out(*found, character.box), session.get_one(Page, character.page_id).turn)


def cut_out(pixels: Pixels, scale: float, box: Box) -> Pixels:
    """A box of the original, with a margin, from pixels at `scale` of its size."""
    left, top, right, bottom = with_margin(box, scale)
    return np.ascontiguousarray(pixels[top:bottom, left:right])


def with_margin(box: Box, scale: float) -> tuple[int, int, int, int]:
    """Left, top, right and bottom at `scale`. The last two may lie beyond the page."""
    x, y, width, height = (value * scale for value in box)
    margin = max(width, height) / 8 + 1
    left, top = max(0, int(x - margin)), max(0, int(y - margin))
    return left, top, int(x + width + margin), int(y + height + margin)
