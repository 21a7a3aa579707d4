"""Sharp pictures of single characters, without decoding a page for each."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from calliindex.containers import Box
from calliindex.imaging.decode import Pixels
from calliindex.imaging.encode import to_png
from calliindex.imaging.preview import preview_scale, shrink, to_jpeg
from calliindex.imaging.turning import turned
from calliindex.services.catalogue.held import Held
from calliindex.services.catalogue.pictures import cut_out, page_pixels, with_margin
from calliindex.services.catalogue.tiles import StoredPage, Tiles
from calliindex.services.context import Context
from calliindex.store.models import Character, Image, Page

_NEARLY_ALL = 0.85  # Of the detail that is asked for, and that the original has.
_THUMBNAIL = 200
"""Up to this side, half the detail will do, since a screenful of them may be from as many pages."""
_previews = Held[Pixels | None](96 * 2**20, seconds=5)
"""Those decoded for one screenful."""


@dataclass(frozen=True, eq=False)
class CloseUp:
    pixels: Pixels
    """With a margin, and not yet turned."""
    box: Box
    """The character's, in `pixels`."""
    turn: float
    side: int

    def jpeg(self) -> bytes:
        upright = turned(self.pixels, self.turn)
        return to_jpeg(shrink(upright, self.side / max(upright.shape[:2])))

    def ink(self) -> Pixels:
        """A square in which ink is 255 and paper 0."""
        from calliindex.imaging.lifting import lifted

        return lifted(self.pixels, self.box, self.turn, self.side)

    def ink_png(self) -> bytes:
        """Black on nothing."""
        ink = self.ink()
        return to_png(np.dstack([np.zeros_like(ink), ink]))


def close_up(
    context: Context, tiles: Tiles, sha256: str, character_id: int, side: int
) -> CloseUp | None:
    """From the page's preview if that can fill `side` pixels, or else from its full resolution."""
    query = select(Character, Page).join(Page).join(Image, Image.id == Page.image_id)
    with context.database.read() as session:
        row = session.execute(query.where(Character.id == character_id, Image.sha256 == sha256))
        character, page = row.first() or (None, None)
        if character is None or page is None or not page.width:
            return None
        box, size, turn = character.box, (page.width, page.height), page.turn
        left, top, right, bottom = with_margin(box, 1)
        width, height = min(right, page.width) - left, min(bottom, page.height) - top
        if min(width, height) < 1:
            return None
        wanted, stored = min(1, side / max(width, height)), StoredPage(page.id, size)
        if _preview_will_do(page, max(width, height), side):

            def decoded() -> Pixels | None:
                found = page_pixels(session, page.image_id, page.number)
                return found[0] if found else None

            preview = _previews.get((sha256, page.number, size, page.found_by), decoded)
            if preview is None:
                return None
            scale = preview.shape[1] / page.width
            part = cut_out(preview, scale, box).copy()
            return CloseUp(part, _within(box, scale, *with_margin(box, scale)[:2]), turn, side)
    reduced = max(1, round(width * wanted)), max(1, round(height * wanted))
    part = tiles.pixels(stored, (left, top, width, height), reduced)
    return CloseUp(part, _within(box, wanted, left * wanted, top * wanted), turn, side)


def _preview_will_do(page: Page, length: int, side: int) -> bool:
    in_preview = length * preview_scale(np.empty((page.height, page.width, 0), np.uint8))
    is_thumbnail = side <= _THUMBNAIL and 2 * in_preview >= side
    return is_thumbnail or in_preview >= _NEARLY_ALL * min(length, side)


def _within(box: Box, scale: float, left: float, top: float) -> Box:
    x, y, width, height = (one * scale for one in box)
    return int(x - left), int(y - top), max(1, round(width)), max(1, round(height))
