"""Stored pages and characters as pixels, for showing."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.imaging.decode import Pixels, decode
from calliindex.imaging.ink import Box
from calliindex.store import originals
from calliindex.store.models import Character, Image, Page


def page_pixels(session: Session, image_id: int, number: int) -> tuple[Pixels, float] | None:
    """A page, perhaps reduced, and its size as a share of the original's."""
    row = session.execute(
        select(Page.preview, Page.width, Image.sha256)
        .join(Image)
        .where(Page.image_id == image_id, Page.number == number)
    ).first()
    if row is None:
        return None
    pixels = decode(row.preview or originals.get(session, row.sha256))
    return pixels, pixels.shape[1] / row.width


def character_pixels(session: Session, character_id: int) -> Pixels | None:
    character = session.get(Character, character_id)
    found = character and page_pixels(session, character.image_id, character.page)
    if not (character and found):
        return None
    return cut_out(*found, (character.x, character.y, character.width, character.height))


def cut_out(pixels: Pixels, scale: float, box: Box) -> Pixels:
    """A box of the original, with a margin, from pixels at `scale` of its size."""
    x, y, width, height = (value * scale for value in box)
    margin = max(width, height) / 8 + 1
    rows = slice(max(0, int(y - margin)), int(y + height + margin))
    return np.ascontiguousarray(pixels[rows, max(0, int(x - margin)) : int(x + width + margin)])
