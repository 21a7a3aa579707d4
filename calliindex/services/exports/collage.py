"""A collage as one picture."""

from dataclasses import dataclass, field

import numpy as np

from calliindex.errors import UsageError
from calliindex.imaging.decode import Pixels
from calliindex.imaging.encode import to_png
from calliindex.services.catalogue.close_ups import close_up
from calliindex.services.catalogue.tiles import Tiles
from calliindex.services.context import Context
from calliindex.services.queries.dictionary.collage import Collage, Place

_SIDE = 400
_MOST_PIXELS = 40_000_000


@dataclass(frozen=True)
class CollagePicture:
    """A notebook shows it."""

    places: list[Place]
    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png


def as_asked(collage: Collage) -> Collage:
    if collage.unmet:
        raise UsageError(
            f"`use` names no instance of character {collage.unmet[0]} of the text "
            "by that writer, in that work and style."
        )
    return collage


def collage_png(context: Context, collage: Collage, tiles: Tiles | None = None) -> bytes:
    """Black ink on white, with a dashed square for each gap."""
    tiles = Tiles(context) if tiles is None else tiles
    rows, columns = collage.rows + 1, collage.columns + 1  # Half a square is left all round.
    side = min(_SIDE, int((_MOST_PIXELS / (rows * columns)) ** 0.5))
    sheet = np.full((rows * side, columns * side), 255, np.uint8)
    # Page by page, so that each is decoded once.
    for one in sorted(
        collage.places, key=lambda o: (o.hit.image, o.hit.page) if o.hit else ("", 0)
    ):
        found = one.hit and close_up(context, tiles, one.hit.image, one.hit.id, side)
        top, left = one.row * side + side // 2, one.column * side + side // 2
        sheet[top : top + side, left : left + side] -= found.ink() if found else _gap(side)
    return to_png(sheet)


def _gap(side: int) -> Pixels:
    square, inset, line = np.zeros((side, side), np.uint8), side // 8, max(1, side // 100)
    dashes = 128 * (np.arange(side - 2 * inset) // (4 * line) % 2 == 0)
    for edge in (inset, side - inset - line):
        square[edge : edge + line, inset:-inset] = dashes
    return np.maximum(square, square.T)
