"""What a question is about: a visitor's file or a stored page, or a part of either."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from sqlalchemy import select

from calliindex.containers import Box, box_text, parse_box, shared_area
from calliindex.errors import UsageError, naming, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.imaging.preview import make_preview
from calliindex.interchange.iiif_image import Size
from calliindex.services.catalogue.tiles import StoredPage, Tiles
from calliindex.services.context import Context
from calliindex.services.pipeline.find import read_pages
from calliindex.settings import Settings
from calliindex.store.models import Character, Image, Writer


@dataclass(frozen=True)
class Leaf:
    """A whole page, for showing."""

    number: int
    size: Size
    preview: bytes | None
    """None for a stored page, which has pictures of its own."""


@dataclass(frozen=True)
class Subject:
    name: str
    sha256: str
    pixels: Callable[[], Iterable[Pixels]]
    """Of each page that is asked about, or of the part."""
    leaf: Leaf | None = None
    """Its page, unless it is a whole file."""
    box: Box | None = None

    @property
    def title(self) -> str:
        page = f", page {self.leaf.number}" if self.leaf else ""
        return self.name + page + (f", the part at {box_text(self.box)}" if self.box else "")


def of_file(settings: Settings, name: str, data: bytes, page: int = 1, box: str = "") -> Subject:
    """Every page, unless there is a box."""
    whole = Subject(name, hashlib.sha256(data).hexdigest(), lambda: read_pages(data, settings))
    if not box.strip():
        return whole
    with naming(name), within_memory():
        pixels = next(islice(whole.pixels(), page - 1, None), None) if page else None
        if pixels is None:
            raise UsageError(f"{name} has no page {page}.")
        leaf = leaf_of(page, pixels)
        x, y, width, height = within = _box_in(leaf.size, box)
        part = np.ascontiguousarray(pixels[y : y + height, x : x + width])
    return replace(whole, pixels=lambda: [part], leaf=leaf, box=within)


def of_stored(
    tiles: Tiles, name: str, sha256: str, number: int, page: StoredPage, box: str, megapixels: int
) -> Subject:
    """At full resolution, from the decoded page that the viewer's tiles come from."""
    within = _box_in(page.size, box) if box.strip() else None
    region = within or (0, 0, *page.size)
    if region[2] * region[3] > megapixels * 10**6:
        raise UsageError(f"That is over {megapixels} megapixels; ask about a smaller part.")
    leaf = Leaf(number, page.size, None)
    return Subject(name, sha256, lambda: [tiles.pixels(page, region, region[2:])], leaf, within)


def leaf_of(number: int, pixels: Pixels) -> Leaf:
    return Leaf(number, (pixels.shape[1], pixels.shape[0]), make_preview(pixels))


def own_characters(context: Context, subject: Subject) -> dict[int, str | None]:
    """The library's characters that the subject shows any of, by id, each with its writer."""
    query = select(Character, Writer.name).join(Image).outerjoin(Writer)
    query = query.where(Image.sha256 == subject.sha256)
    if subject.leaf:
        query = query.where(Character.page == subject.leaf.number)
    with context.database.read() as session:
        return {
            one.id: writer
            for one, writer in session.execute(query)
            if subject.box is None or shared_area(one.box, subject.box)
        }


def _box_in(size: Size, text: str) -> Box:
    """Cut off at the page's edges."""
    if not re.fullmatch(r"\s*[0-9]{1,9}(\s*,\s*[0-9]{1,9}){3}\s*", text):
        raise UsageError("Give the part as x,y,width,height, in whole pixels.")
    x, y, width, height = parse_box(text)
    width, height = min(width, size[0] - x), min(height, size[1] - y)
    if min(width, height) < 1:
        raise UsageError(f"That part holds nothing of the page, which is {size[0]} by {size[1]}.")
    return x, y, width, height
