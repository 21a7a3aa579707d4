"""Parts of pages at full resolution, without decoding a page for each."""

import io
import math
import mmap
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from sqlalchemy import select

from calliindex.containers import Box
from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.interchange.iiif_image import ImageRequest, Size, finish, part_of, pyramid, resized
from calliindex.private import make_folder
from calliindex.services.context import Context
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.store.models import Image, Page
from calliindex.vocabulary import REMOVED

_MOST_BYTES = 4 * 2**30
_MOST_PAGES = 32
_IDLE_SECONDS = 600
_THUMBNAIL_SIDE = 1024


class StoredPage(NamedTuple):
    id: int
    size: Size


def find_page(context: Context, sha256: str, number: int) -> StoredPage | None:
    query = select(Page.id, Page.width, Page.height).filter_by(number=number).join(Image)
    with context.database.read() as session:
        row = session.execute(query.where(Image.sha256 == sha256, Page.width > 0)).first()
    return StoredPage(row.id, (row.width, row.height)) if row else None


@within_memory()
def full_pixels(context: Context, page: StoredPage) -> Pixels:
    for _, decode in decoders(context, [page.id]):
        return fitted(decode(), Page(width=page.size[0], height=page.size[1]))
    raise BadInputError(REMOVED)


class _Decoded:
    """A pyramid in a file that has no name, so that it ends with this object or this process."""

    def __init__(self, levels: Sequence[Pixels], folder: Path) -> None:
        make_folder(folder)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for level in levels:
            self._file.write(np.ascontiguousarray(level).data)
        self._file.flush()
        self._shapes = [level.shape for level in levels]
        self.bytes = self._file.tell()
        self.used_at = time.monotonic()

    def levels(self) -> list[Pixels]:
        """Mapped anew for each request, so that what it has read leaves memory with it."""
        self.used_at = time.monotonic()
        samples = np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), "u1")
        parts = np.split(samples, np.cumsum(list(map(math.prod, self._shapes)))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


class Tiles:
    """Keeps the pages last asked for. Only one is in memory at a time, while it is decoded."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._pages: dict[StoredPage, _Decoded] = {}
        self._changing, self._decoding = threading.Lock(), threading.Lock()

    def __len__(self) -> int:
        return len(self._pages)

    def image(self, page: StoredPage, request: ImageRequest) -> bytes:
        return finish(self._part(page, request.region, request.size), request)

    def pixels(self, page: StoredPage, region: Box, size: Size) -> Pixels:
        return np.array(resized(self._part(page, region, size), size))

    def sweep(self) -> None:
        """Drop what is idle or removed. Call it often, since any process may remove an image."""
        held, kept = list(self._pages), set[int]()
        if not held:
            return
        try:
            present = select(Page.id).where(Page.id.in_([page.id for page in held]))
            with self._context.database.read() as session:
                kept.update(session.scalars(present))
        finally:  # If the database cannot say, nothing is kept.
            recently = time.monotonic() - _IDLE_SECONDS
            self._drop(lambda p, one: p in held and (p.id not in kept or one.used_at < recently))

    def _part(self, page: StoredPage, region: Box, size: Size) -> Pixels:
        if (preview := self._preview(page, region, size)) is not None:
            return preview
        return part_of((self._pages.get(page) or self._decode(page)).levels(), region, size)

    def _preview(self, page: StoredPage, region: Box, size: Size) -> Pixels | None:
        """A viewer asks for a thumbnail of every page of a book, which must not decode them all."""
        if region[2:] != page.size or max(size) > _THUMBNAIL_SIDE or size == page.size:
            return None
        with self._context.database.read() as session:
            stored = session.scalar(select(Page.preview).filter_by(id=page.id))
        if not stored:
            return None
        picture = PIL.Image.open(io.BytesIO(stored))
        picture.draft(None, size)
        return np.asarray(picture)

    def _decode(self, page: StoredPage) -> _Decoded:
        with self._decoding:  # Requests that arrive together share one decoding.
            if decoded := self._pages.get(page):
                return decoded
            home = self._context.settings.home
            decoded = _Decoded(pyramid(full_pixels(self._context, page)), home)
            with self._changing:
                held = sorted(self._pages.items(), key=lambda item: -item[1].used_at)
                held = [(page, decoded), *held[: _MOST_PAGES - 1]]
                while len(held) > 1 and sum(one.bytes for _, one in held) > _MOST_BYTES:
                    held.pop()
                self._pages = dict(held)
            return decoded

    def _drop(self, is_gone: Callable[[StoredPage, _Decoded], bool]) -> None:
        with self._changing:
            self._pages = {page: one for page, one in self._pages.items() if not is_gone(page, one)}
