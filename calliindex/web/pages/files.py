"""Pictures, originals and the pages' own style and script."""

from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse

from calliindex.imaging.decode import extension
from calliindex.services.catalogue import pictures
from calliindex.services.catalogue.close_ups import close_up
from calliindex.store.originals import DAMAGED
from calliindex.web.dependencies import Library, Picturing
from calliindex.web.pages.image import require_entry
from calliindex.web.pages.parameters import Number, Sha256
from calliindex.web.pages.rendering import static_files

router = APIRouter()

_SIDE = 480
# Each address holds a hash of the content. A shared cache must not keep what a token guards.
_FOR_GOOD = {"Cache-Control": "private, max-age=31536000, immutable"}


@router.get("/pictures/{sha256}/{page}/{size}.jpg")
def page_picture(
    context: Library, sha256: Sha256, page: Number, size: Literal["small", "large"], _: Picturing
) -> Response:
    caching = (
        _FOR_GOOD if pictures.is_final(context, sha256, page) else {"Cache-Control": "no-store"}
    )
    side = _SIDE if size == "small" else None
    return _picture(pictures.page_jpeg(context, sha256, page, side), caching)


@router.get("/characters/{sha256}/{character}.{kind}")
def character_picture(
    request: Request,
    context: Library,
    sha256: Sha256,
    character: Number,
    kind: Literal["jpg", "png"],
    _: Picturing,
    side: Annotated[int, Query(ge=32, le=1024)] = _SIDE,
    if_none_match: Annotated[str | None, Header()] = None,
) -> Response:
    """A JPEG of it on its page, or a PNG of its ink alone."""
    tag = f'"{pictures.character_tag(context, character)}-{side}"'
    headers = {"Cache-Control": "private, no-cache", "ETag": tag}
    if if_none_match == tag:
        return Response(status_code=304, headers=headers)
    found = close_up(context, request.app.state.tiles, sha256, character, side)
    if kind == "png":
        return _picture(found.ink_png() if found else None, headers, "image/png")
    return _picture(found.jpeg() if found else None, headers)


@router.get("/originals/{sha256}")
def original(context: Library, sha256: Sha256) -> Response:
    """Only ever a download: a PDF or a polyglot could run script if a browser displayed it."""
    entry = require_entry(context, sha256)
    if not pictures.is_whole(context, sha256):
        raise HTTPException(500, f"{entry.card.path or sha256}: {DAMAGED}.")
    chunks = pictures.original_chunks(context, sha256)
    first = next(chunks, b"")
    headers = {
        "Content-Disposition": f'attachment; filename="{sha256[:16]}{extension(first)}"',
        "Content-Length": str(entry.size),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(chain([first], chunks), 200, headers, "application/octet-stream")


@router.get("/static/{version}/{name:path}")
def static(name: str) -> Response:
    if name not in static_files():
        raise HTTPException(404, "There is no such file.")
    return FileResponse(static_files()[name], headers=_FOR_GOOD)


def _picture(data: bytes | None, headers: dict[str, str], kind: str = "image/jpeg") -> Response:
    if data is None:
        raise HTTPException(404, "The library has no such picture.")
    return Response(data, headers=headers, media_type=kind)
