"""A search's hits as pictures: a crop of each character, and contact sheets."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sqlalchemy import select

from calliindex.imaging.decode import Pixels
from calliindex.imaging.drawing import Tile, contact_sheet
from calliindex.imaging.encode import to_png
from calliindex.private import new_folder
from calliindex.services.annotations.targets import Target
from calliindex.services.context import Context
from calliindex.services.exports.cutouts import cut_crops
from calliindex.services.queries.dictionary.hits import CharacterHit, HitCharacter
from calliindex.store.models import Character
from calliindex.store.sql import chunked
from calliindex.vocabulary import style_order, target_name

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
        crops, tiles = _crops(context, [one for *_, one in some]), []
        for name, hit, one in some:
            if one.id in crops:  # Unless its image has been removed since the search.
                yield f"{name}-{one.id}.png", to_png(crops[one.id])
                about = hit.origin if hit.origin == "transcribed" else f"read {hit.confidence:.2f}"
                tiles.append(Tile(crops[one.id], f"{name}  {about}", hit.style))
        if tiles:
            legend = sorted({one.style for one in tiles if one.style}, key=style_order)
            sheet = contact_sheet(list(chunked(tiles, _COLUMNS)), legend)
            yield (
                "contact-sheet" + (f"-{number}" if number > 1 else "") + ".png",
                to_png(np.asarray(sheet)),
            )


def _crops(context: Context, characters: Sequence[HitCharacter]) -> dict[int, Pixels]:
    """Upright and at full resolution, by id."""
    ids = [one.id for one in characters]
    with context.database.read() as session:
        places = select(Character.image_id, Character.page_id, Character.id)
        rows = session.execute(places.where(Character.id.in_(ids))).all()
    cut = cut_crops(context, [Target(image, page, character_id=id_) for image, page, id_ in rows])
    return {id_: cut[name].pixels for id_ in ids if (name := target_name(None, id_)) in cut}
