"""The dictionary over HTTP."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, Query, Request, Response, UploadFile

from calliindex.errors import UsageError
from calliindex.services.context import Context
from calliindex.services.exports.collage import as_asked, collage_png
from calliindex.services.exports.hits import zipped_crops
from calliindex.services.queries.dictionary.collage import (
    Collage,
    Source,
    assemble,
    parse_uses,
    sources,
)
from calliindex.services.queries.dictionary.hits import CharacterHit
from calliindex.services.queries.dictionary.instances import named_filters
from calliindex.services.queries.dictionary.search import find_picture, find_text
from calliindex.web.dependencies import (
    Library,
    Listing,
    Recognising,
    Text,
    Top,
    api_router,
    read_upload,
)

router = api_router("dictionary")

_PAGE, _MOST_CROPS = 48, 1000


@dataclass(frozen=True)
class CharacterHits:
    hits: list[CharacterHit]


@dataclass(frozen=True)
class CollageSources:
    sources: list[Source]


@router.get("/query/character", response_model=CharacterHits)
def query_character(
    context: Library,
    _: Listing,
    text: str,
    style: str | None = None,
    writer: str | None = None,
    work: str | None = None,
    top: Annotated[int, Query(ge=1, le=1000)] = _PAGE,
    skip: Annotated[int, Query(ge=0)] = 0,
    crops: bool = False,
) -> CharacterHits | Response:
    """Find a character or a phrase. With `crops`, the answer is a ZIP of the hits' pictures."""
    filters = named_filters(context, style, writer, work)
    return _answer(context, find_text(context, text, filters, top, skip), crops)


@router.post("/query/character", response_model=CharacterHits)
def query_character_by_picture(
    context: Library,
    _: Recognising,
    file: UploadFile,
    style: Text = None,
    writer: Text = None,
    work: Text = None,
    top: Top = _PAGE,
    skip: Annotated[int, Form(ge=0)] = 0,
    crops: Annotated[bool, Form()] = False,
) -> CharacterHits | Response:
    """Find the character that a picture shows, the most alike first."""
    filters = named_filters(context, style, writer, work)
    return _answer(context, find_picture(context, read_upload(file), filters, top, skip), crops)


@router.get("/query/collage", response_model=Collage)
def query_collage(
    request: Request,
    context: Library,
    _: Listing,
    text: str,
    writer: str | None = None,
    work: str | None = None,
    style: str | None = None,
    use: Annotated[list[str] | None, Query()] = None,
    horizontal: bool = False,
    length: int | None = None,
    png: bool = False,
) -> Collage | Response:
    """Assemble a text from one writer's or work's characters. With `png`, as a picture."""
    filters, uses = named_filters(context, style, writer, work), parse_uses(use or ())
    collage = as_asked(assemble(context, text, filters, uses, horizontal, length))
    if not png:
        return collage
    picture = collage_png(context, collage, request.app.state.tiles)
    named = {"Content-Disposition": 'attachment; filename="collage.png"'}
    return Response(picture, media_type="image/png", headers=named)


@router.get("/query/collage/sources")
def query_collage_sources(
    context: Library, _: Listing, text: str, style: str | None = None
) -> CollageSources:
    """Writers and works, by how much of a text they have."""
    return CollageSources(sources(context, text, named_filters(context, style).style))


def _answer(context: Context, hits: list[CharacterHit], crops: bool) -> CharacterHits | Response:
    if not crops:
        return CharacterHits(hits)
    if sum(len(hit.characters) for hit in hits) > _MOST_CROPS:
        raise UsageError(f"An answer may have {_MOST_CROPS:,} crops; lower `top`.")
    named = {"Content-Disposition": 'attachment; filename="crops.zip"'}
    return Response(zipped_crops(context, hits), media_type="application/zip", headers=named)
