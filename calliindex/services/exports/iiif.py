"""A folder of IIIF documents and images, which any web server can publish as it stands."""

import json
from dataclasses import replace
from pathlib import Path

from sqlalchemy import select

from calliindex.errors import BadInputError, UsageError, within_memory
from calliindex.interchange import iiif_image
from calliindex.interchange.iiif_presentation import (
    COLLECTION,
    Canvas,
    Document,
    Publisher,
    needs_tiles,
)
from calliindex.private import new_folder
from calliindex.progress import track
from calliindex.services.catalogue import manifests
from calliindex.services.catalogue.tiles import StoredPage, full_pixels
from calliindex.services.context import Context
from calliindex.services.exports.folder import Exported, image_ids
from calliindex.settings import web_address
from calliindex.sources.iiif.info import Tiling, parse_info
from calliindex.store.models import Label

_DEFAULT_BASE = "http://localhost:8000"
"""Where `python -m http.server` serves the folder that it is started in."""


def export(
    context: Context, folder: Path, work: str | None = None, base_url: str | None = None
) -> Exported:
    """`base_url` is where the folder will be published, which every id must begin with."""
    try:
        base = web_address(base_url or context.settings.iiif_base_url or _DEFAULT_BASE)
    except ValueError as error:
        raise UsageError(f"Change the base URL: {error}.") from None
    paths, publisher = _paths(context, work), Publisher(base, is_static=True)
    new_folder(folder)
    done, members = Exported(), []
    for path in track(paths, "Exporting", len(paths)):
        with context.database.read() as session:
            manifest = manifests.read_manifest(session, path, undecoded=True)
        if manifest is None:  # It has been removed meanwhile.
            continue
        canvases = []
        for canvas in manifest.canvases:
            try:
                _write_page(context, folder, publisher, canvas)
                canvases.append(canvas)
            except BadInputError as error:
                done.failures.append((canvas.label, str(error)))
        if canvases:
            manifest = replace(manifest, canvases=canvases)
            with context.database.read() as session:
                glyphs = manifests.embedded_glyphs(session, manifest)
            _write_json(folder / path / "manifest.json", publisher.manifest(manifest, glyphs))
            members.append((path, manifest.label))
    _write_json(folder / COLLECTION, publisher.collection(members))
    done.written = len(members)
    return done


def _paths(context: Context, work: str | None) -> list[str]:
    first = None if work is None else image_ids(context, work)[0]
    with context.database.read() as session:
        if first is None:
            return [path for path, _ in manifests.listing(session, is_shown_only=False)]
        its = session.scalars(select(Label.work_id).filter_by(image_id=first))
        return [manifests.work_path(id_) for id_ in its if id_]


@within_memory()
def _write_page(context: Context, folder: Path, publisher: Publisher, canvas: Canvas) -> None:
    if not canvas.size[0]:
        raise BadInputError("it has not been decoded; see `calliindex jobs`")
    levels = [full_pixels(context, StoredPage(canvas.page_id, canvas.size))]
    requests = [iiif_image.WHOLE]
    if needs_tiles(canvas):
        levels = iiif_image.pyramid(levels[0])
        info = iiif_image.information(publisher.url(canvas.path), canvas.size, is_static=True)
        requests += _offered(info)
        _write_json(folder / canvas.path / "info.json", info)
    for request in requests:
        data = iiif_image.render(levels, iiif_image.parse_request(request, canvas.size))
        _write(folder / canvas.path / request, data)
    if canvas.characters:
        with context.database.read() as session:
            glyphs = list(manifests.glyphs(session, {canvas.page_id: canvas.path}))
        _write_json(folder / canvas.path / "text.json", publisher.text(canvas.path, glyphs))


def _offered(document: Document) -> list[str]:
    """Each size and tile that an `info.json` promises, spelt as a client asks for it."""
    info, side = parse_info(document, ""), iiif_image.TILE
    urls = [info.sized_urls(size)[0] for size in info.sizes]
    for factor in document["tiles"][0]["scaleFactors"]:
        urls += [tile.urls[0] for tile in info.tiles(Tiling((side, side), factor))]
    return [url.removeprefix("/") for url in dict.fromkeys(urls)]


def _write_json(file: Path, document: Document) -> None:
    _write(file, json.dumps(document, ensure_ascii=False).encode())


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
