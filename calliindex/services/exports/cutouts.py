"""Stored characters and regions as upright pixels, with each page decoded once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from calliindex.containers import Box, parse_box
from calliindex.errors import BadInputError
from calliindex.imaging.decode import Pixels
from calliindex.imaging.encode import to_png
from calliindex.imaging.turning import turned
from calliindex.services.annotations.targets import Target
from calliindex.services.catalogue.pictures import cut_out, page_pixels
from calliindex.services.context import Context
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.store.models import Character, Page, Region
from calliindex.vocabulary import target_name


@dataclass(frozen=True, eq=False)
class Crop:
    """A box with a margin. A notebook shows it."""

    target: str
    box: Box
    pixels: Pixels = field(repr=False)

    def _repr_png_(self) -> bytes:
        return to_png(self.pixels)


def upright(pixels: Pixels, page: Page, box: Box) -> Pixels:
    """From all of a page, at its own size or reduced."""
    return turned(cut_out(pixels, pixels.shape[1] / page.width, box), page.turn)


def cut_crops(context: Context, targets: Sequence[Target], is_full: bool = True) -> dict[str, Crop]:
    """By target's name, for those that are not deleted. Unless `is_full`, a preview will do."""
    boxes: dict[Page, dict[str, Box]] = defaultdict(dict)
    with context.database.read() as session:
        for one in targets:
            if (box := _box(session, one)) and (page := session.get(Page, one.page_id)):
                boxes[page][target_name(one.region_id, one.character_id)] = box
    return {
        name: Crop(name, box, upright(pixels, page, box))
        for page, pixels in (_originals if is_full else _previews)(context, list(boxes))
        for name, box in boxes[page].items()
    }


def _originals(context: Context, pages: Sequence[Page]) -> Iterator[tuple[Page, Pixels]]:
    by_id = {page.id: page for page in pages}
    for id_, decode in decoders(context, list(by_id)):
        yield by_id[id_], fitted(decode(), by_id[id_])


def _previews(context: Context, pages: Sequence[Page]) -> Iterator[tuple[Page, Pixels]]:
    for page in pages:
        found = None
        with suppress(BadInputError), context.database.read() as session:
            found = page_pixels(session, page.image_id, page.number)
        if found:
            yield page, found[0]


def _box(session: Session, target: Target) -> Box | None:
    if target.region_id:
        region = session.get(Region, target.region_id)
        return parse_box(region.box) if region and region.box else None
    character = session.get(Character, target.character_id)
    return character.box if character and character.is_present else None
