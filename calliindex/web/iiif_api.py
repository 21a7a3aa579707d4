"""IIIF: the Presentation API 3, the Image API 3 and Content Search 2."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from starlette.convertors import StringConvertor, register_url_convertor

from calliindex.errors import CalliindexError
from calliindex.interchange import iiif_image, iiif_search, iiif_search_1
from calliindex.interchange.iiif_presentation import (
    COLLECTION,
    Document,
    Manifest,
    Publisher,
    page_path,
)
from calliindex.services.catalogue import manifests
from calliindex.services.catalogue.tiles import StoredPage, Tiles, find_page
from calliindex.web.dependencies import Library, Listing, Tiling
from calliindex.web.iiif_origins import PREFIX

_SWEEP_SECONDS = 2
_METHODS = ["GET", "HEAD"]
# A browser asks again each time, so it shows nothing of an image that has been removed.
_CACHING = {"Cache-Control": "private, no-cache"}


class _ManifestPath(StringConvertor):
    regex = "works/[1-9][0-9]{0,8}|images/[0-9a-f]{64}"

    def to_string(self, value: str) -> str:
        return value


class _PageName(StringConvertor):
    regex = "[0-9a-f]{64}-[1-9][0-9]{0,8}"


register_url_convertor("manifest", _ManifestPath())
register_url_convertor("page", _PageName())


@asynccontextmanager
async def _sweeping(app: FastAPI) -> AsyncIterator[None]:
    async def sweep() -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(CalliindexError, SQLAlchemyError, OSError):
                await asyncio.to_thread(app.state.tiles.sweep)

    task = asyncio.create_task(sweep())
    try:
        yield
    finally:
        task.cancel()


router = APIRouter(prefix=PREFIX, include_in_schema=False, lifespan=_sweeping)


async def _publisher(request: Request, context: Library) -> Publisher:
    """`Guard` has checked the host's name."""
    return Publisher(context.settings.iiif_base_url or str(request.base_url).rstrip("/") + PREFIX)


def _page(context: Library, name: str) -> StoredPage:
    sha256, number = name.split("-")
    if page := find_page(context, sha256, int(number)):
        return page
    raise HTTPException(404, "The library has no such page.")


async def _path(name: str) -> str:
    sha256, number = name.split("-")
    return page_path(sha256, int(number))


Published = Annotated[Publisher, Depends(_publisher)]
ItsPage = Annotated[StoredPage, Depends(_page)]
ItsPath = Annotated[str, Depends(_path)]


@router.api_route(f"/{COLLECTION}", methods=_METHODS)
def collection(context: Library, publisher: Published, _: Listing) -> Response:
    with context.database.read() as session:
        return _json(publisher.collection(manifests.listing(session)))


@router.api_route("/{path:manifest}/manifest.json", methods=_METHODS)
def manifest(context: Library, publisher: Published, path: str, _: Listing) -> Response:
    with context.database.read() as session:
        found = _manifest(session, path)
        return _json(publisher.manifest(found, manifests.embedded_glyphs(session, found)))


@router.api_route("/{path:manifest}/search", methods=_METHODS)
def search(
    request: Request, context: Library, publisher: Published, path: str, _: Listing
) -> Response:
    with context.database.read() as session:
        glyphs = manifests.manifest_glyphs(session, _manifest(session, path))
        return _json(iiif_search.answer(publisher, path, glyphs, request.query_params))


@router.api_route("/{path:manifest}/search-1", methods=_METHODS)
def search_1(
    request: Request, context: Library, publisher: Published, path: str, _: Listing
) -> Response:
    asked = dict(request.query_params)
    if "painting" in asked.get("motivation", "").split():  # Its word for a transcription.
        del asked["motivation"]
    with context.database.read() as session:
        glyphs = manifests.manifest_glyphs(session, _manifest(session, path))
        answer = iiif_search.answer(publisher, path, glyphs, asked, "search-1")
    return JSONResponse(iiif_search_1.from_version_2(answer), 200, _CACHING)


@router.api_route("/pages/{name:page}/text.json", methods=_METHODS)
def text(context: Library, publisher: Published, page: ItsPage, path: ItsPath) -> Response:
    with context.database.read() as session:
        return _json(publisher.text(path, list(manifests.glyphs(session, {page.id: path}))))


@router.api_route("/pages/{name:page}", methods=_METHODS, dependencies=[Depends(_page)])
def image_service(publisher: Published, path: ItsPath) -> Response:
    return RedirectResponse(publisher.url(path, "info.json"), 303)


@router.api_route("/pages/{name:page}/info.json", methods=_METHODS)
def information(publisher: Published, page: ItsPage, path: ItsPath) -> Response:
    return _json(iiif_image.information(publisher.url(path), page.size))


@router.api_route("/pages/{name:page}/{region}/{size}/{rotation}/{file}", methods=_METHODS)
def image(request: Request, name: str, _: Tiling, page: ItsPage) -> Response:
    asked = iiif_image.parse_request(request.scope["path"].partition(f"{name}/")[2], page.size)
    tag = f'W/"{hashlib.sha256(repr((name, page.size, asked)).encode()).hexdigest()[:32]}"'
    headers = _CACHING | {"ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    tiles: Tiles = request.app.state.tiles
    return Response(tiles.image(page, asked), 200, headers, iiif_image.MEDIA_TYPES[asked.format])


def _manifest(session: Session, path: str) -> Manifest:
    if found := manifests.read_manifest(session, path):
        return found
    raise HTTPException(404, "The library has no such manifest.")


def _json(document: Document) -> Response:
    media_type = f'application/ld+json;profile="{document["@context"]}"'
    return JSONResponse(document, 200, _CACHING, media_type)
