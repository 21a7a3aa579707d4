"""A search's hits as pictures: a crop of each character, and contact sheets."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import PIL.Image
from sqlalchemy import select

from calliindex.imaging.decode import Pixels
from calliindex.imaging.drawing import Tile, contact_sheet
from calliindex.imaging.turning import turned
from calliindex.services.catalogue.pictures import cut_out, page_pixels
from calliindex.services.context import Context
from calliindex.services.exports.folder import new_folder
from calliindex.services.queries.dictionary.hits import CharacterHit, HitCharacter
from calliindex.store.models import Image, Page
from calliindex.store.sql import chunked
from calliindex.vocabulary import style_order

_COLUMNS, _ROWS = 8, 6


def write_crops(context: Context, hits: Sequence[CharacterHit], folder: Path) -> None:
    new_folder(folder)
    for name, data in _files(context, hits):
        (folder / name).write_bytes(data)


def zipped_crops(context: Context, hits: Sequence[CharacterHit]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in _files(context, hits):
            archive.writestr(name, data)
    return file.getvalue()


def _files(context: Context, hits: Sequence[CharacterHit]) -> Iterator[tuple[str, bytes]]:
    """A crop is named by its hit's rank, its place in a phrase, and its character's id."""
    named = [
        (f"{rank:04}" + (f"-{place:02}" if len(hit.characters) > 1 else ""), hit, one)
        for rank, hit in enumerate(hits, 1)
        for place, one in enumerate(hit.characters, 1)
    ]
    for number, some in enumerate(chunked(named, _COLUMNS * _ROWS), 1):
        crops, tiles = dict(_crops(context, [one for *_, one in some])), []
        for name, hit, one in some:
            if one.id in crops:  # Unless its image has been removed since the search.
                yield f"{name}-{one.id}.png", _png(PIL.Image.fromarray(crops[one.id]))
                about = hit.origin if hit.origin == "transcribed" else f"read {hit.confidence:.2f}"
                tiles.append(Tile(crops[one.id], f"{name}  {about}", hit.style))
        if tiles:
            legend = sorted({one.style for one in tiles if one.style}, key=style_order)
            sheet = contact_sheet(list(chunked(tiles, _COLUMNS)), legend)
            yield "contact-sheet" + (f"-{number}" if number > 1 else "") + ".png", _png(sheet)


def _crops(context: Context, characters: Sequence[HitCharacter]) -> Iterator[tuple[int, Pixels]]:
    """Upright, by id. Each page is decoded once."""

    def page_of(one: HitCharacter) -> tuple[str, int]:
        return one.image, one.page

    for (sha256, number), own in groupby(sorted(characters, key=page_of), page_of):
        query = select(Page).filter_by(number=number).join(Image).filter_by(sha256=sha256)
        with context.database.read() as session:
            page = session.scalar(query)
            found = page_pixels(session, page.image_id, number) if page else None
        if page and found:
            yield from ((one.id, turned(cut_out(*found, one.box), page.turn)) for one in own)


def _png(picture: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
