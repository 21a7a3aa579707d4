"""IIIF from a real library: served, exported and read back."""

import io
import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from pydantic import SecretStr
from sqlalchemy import select, update

from calliindex.errors import UsageError
from calliindex.interchange import iiif_image
from calliindex.services.admin.removal import remove_images
from calliindex.services.catalogue import manifests, tiles
from calliindex.services.context import open_context
from calliindex.services.exports.iiif import export
from calliindex.settings import load_settings
from calliindex.sources.iiif.source import open_iiif
from calliindex.store.models import Character, Label, OriginalChunk, Region
from calliindex.web.server import listen, make_server, url_of
from tests.support import page_of, sample_images, wait_until, with_settings, write_files
from tests.web.test_api import client_of

LICENCE = "http://creativecommons.org/licenses/by/4.0/"
VIEWER = "https://viewer.example"
SHEET = f"""path,work,character,rights,attribution,dynasty
leaf10.png,千字文,,,Museum; Photographer,唐
leaf2.png,千字文,天地玄黃宇宙,{LICENCE},Museum,唐
loose.png,,,,,
"""


@pytest.fixture
def pages(context, cli, tmp_path):
    """A work's two leaves in reading order, beside an image that has no work."""
    glyphs = sample_images("standard")
    files = {"leaf2.png": page_of(glyphs[:6], 3), "leaf10.png": page_of(glyphs[6:12], 3)}
    write_files(tmp_path / "in", files | {"loose.png": glyphs[12], "labels.csv": SHEET})
    assert cli("enqueue", tmp_path / "in").code == 0
    with context.database.write() as session:
        for place, reading in enumerate(["洪", "荒", None, "日", "月", "盈"]):
            its = update(Character).filter_by(position=place)
            session.execute(its.values(reading=reading, reading_confidence=0.75))
    return [np.asarray(Image.open(io.BytesIO(data))) for data in files.values()]


def pixels_of(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def body_of(canvas):
    return canvas["items"][0]["items"][0]["body"]


def check_read_back(url, context, pages):
    settings = with_settings(context, http_requests_per_second=1000).settings
    with open_iiif(url, settings) as source:
        entries = list(source.entries())
        for entry, page in zip(entries, pages, strict=True):
            found = np.asarray(Image.open(io.BytesIO(entry.read())).convert("L"), int)
            assert abs(found - page).mean() < 2
    assert {entry.labels.work for entry in entries} == {"千字文"}
    names = "order", "rights", "attribution", "dynasty"
    assert [[entry.labels.fields.get(name) for name in names] for entry in entries] == [
        ["1", LICENCE, "Museum", "唐"],
        ["2", None, "Museum; Photographer", "唐"],
    ]


@pytest.mark.usefixtures("illegible")
def test_a_work_is_served(context, pages, monkeypatch):
    client = client_of(context)
    work, loose = client.get("/iiif/collection.json").json()["items"]
    assert [one["label"]["none"] for one in (work, loose)] == [["千字文"], ["loose.png"]]
    assert len(client.get(loose["id"]).json()["items"]) == 1
    manifest = client.get(work["id"]).json()
    first, second = manifest["items"]
    assert [one["label"]["none"] for one in (first, second)] == [["leaf2.png"], ["leaf10.png"]]
    assert (first["height"], first["width"]) == pages[0].shape
    assert manifest["viewingDirection"] == "right-to-left"
    assert [one.get("rights") for one in (manifest, first, second)] == [None, LICENCE, None]
    assert manifest["requiredStatement"]["value"] == {"none": ["Museum"]}

    typed, read = (canvas["annotations"][0]["items"] for canvas in (first, second))
    assert "".join(one["body"]["value"] for one in typed + read) == "天地玄黃宇宙洪荒□日月盈"
    origins = [one["label"]["en"][0] for one in (typed[0], read[0], read[2])]
    assert origins == ["transcribed", "model-labelled", "unread"]
    assert read[0]["metadata"][0]["value"] == {"none": ["0.75"]}
    with context.database.read() as session:
        x, y, width, height = session.scalar(select(Character).filter_by(text="天")).box
    assert typed[0]["target"] == f"{first['id']}#xywh={x},{y},{width},{height}"

    search = partial(client.get, manifest["service"][0]["id"])
    found = search(params={"q": "黄宇宙洪"}).json()
    assert found["items"] == typed[3:] + read[:1]
    targets = found["annotations"][0]["items"][0]["target"]
    assert [one["source"] for one in targets] == [one["id"] for one in found["items"]]
    assert targets[0]["selector"][0]["prefix"] == "天地玄"
    assert search(params={"q": "玄黃"}).json()["items"] == typed[2:4]
    assert search(params={"q": "盈"}).json()["items"] == read[5:]
    older = client.get(manifest["service"][1]["@id"], params={"q": "玄黄"}).json()
    assert [one["on"] for one in older["resources"]] == [one["target"] for one in typed[2:4]]
    assert [(one["before"], one["match"]) for one in older["hits"]] == [("天地", "玄黃")]

    monkeypatch.setattr(manifests, "_MOST_EMBEDDED", 11)
    with context.database.write() as session:
        session.execute(update(Region).values(direction="rows"))
    manifest = client.get(work["id"]).json()
    assert manifest["viewingDirection"] == "left-to-right"
    (reference,) = manifest["items"][0]["annotations"]
    assert "items" not in reference
    assert client.get(reference["id"]).json()["items"] == typed

    elsewhere = client_of(with_settings(context, iiif_base_url="https://example.org/a"))
    assert elsewhere.get(work["id"]).json()["id"] == "https://example.org/a/works/1/manifest.json"


@pytest.mark.parametrize("each_database", ["sqlite"], indirect=True)
def test_a_page_is_decoded_once_and_goes_with_its_image(context, pages, monkeypatch):
    decoded, full_pixels = [], tiles.full_pixels
    monkeypatch.setattr(tiles, "full_pixels", lambda *a: decoded.append(a) or full_pixels(*a))
    client = client_of(context)
    canvases = client.get("/iiif/works/1/manifest.json").json()["items"]
    first, second = (body_of(canvas)["service"][0]["id"] for canvas in canvases)
    assert client.get(first).json()["width"] == pages[0].shape[1]
    for x in (0, 100):
        tile = client.get(f"{first}/{x},50,100,80/max/0/default.png")
        assert np.array_equal(pixels_of(tile.content), pages[0][50:130, x : x + 100])
    assert len(decoded) == 1
    again = partial(client.get, tile.url, headers={"If-None-Match": tile.headers["etag"]})
    assert again().status_code == 304
    assert client.get(f"{first}/full/9999,/0/default.jpg").status_code == 400
    for path in (f"{first}0/info.json", "/iiif/works/9/search", f"/iiif/works/{'9' * 30}/search"):
        assert (client.get(path).status_code, list(client.get(path).json())) == (404, ["error"])

    held = client.app.state.tiles
    monkeypatch.setattr(tiles, "_MOST_BYTES", pages[0].size + 1)
    assert client.get(f"{second}/full/max/0/default.jpg").headers["content-type"] == "image/jpeg"
    held.sweep()
    assert len(held) == 1
    with context.database.read() as session:
        ids = session.scalars(select(Label.image_id)).all()
    remove_images(context, ids)
    assert again().status_code == 404
    assert client.get(f"{second}/full/max/0/default.jpg").status_code == 404
    held.sweep()
    assert len(held) == 0
    assert client.get("/iiif/collection.json").json()["items"] == []


@pytest.mark.parametrize("each_database", ["sqlite"], indirect=True)
def test_a_served_manifest_is_read_back(context, pages, monkeypatch):
    monkeypatch.setattr("calliindex.web.iiif_api._SWEEP_SECONDS", 0.05)
    monkeypatch.setattr("calliindex.jobs.background.BackgroundJobs.start", lambda _: None)
    server = make_server(context)
    with listen("127.0.0.1", 0, context.settings) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            check_read_back(f"{url_of(listener)}iiif/works/1/manifest.json", context, pages)
            held = server.config.app.state.tiles
            assert len(held) == 2
            monkeypatch.setattr(tiles, "_IDLE_SECONDS", 0)
            wait_until(lambda: len(held) == 0)
        finally:
            server.should_exit = True
            thread.join()


def test_a_book_has_a_canvas_a_page_and_thumbnails_that_decode_none(context, cli, tmp_path):
    leaves = [Image.open(io.BytesIO(data)) for data in sample_images("standard")[:2]]
    sheet = f"path,page,rights\nbook.tif,,Ask first\nbook.tif,2,{LICENCE}\n"
    folder = write_files(tmp_path / "in", {"labels.csv": sheet})
    leaves[0].save(folder / "book.tif", save_all=True, append_images=leaves[1:])
    assert cli("enqueue", folder).code == 0
    client = client_of(context)
    (book,) = client.get("/iiif/collection.json").json()["items"]
    first, second = client.get(book["id"]).json()["items"]
    assert second["label"] == {"none": ["book.tif, page 2"]}
    assert (first["requiredStatement"]["value"]["none"], second["rights"]) == (
        ["Ask first"],
        LICENCE,
    )
    service, leaf = body_of(second)["service"][0]["id"], leaves[1].convert("L")
    small = pixels_of(client.get(f"{service}/full/16,16/0/gray.png").content).astype(int)
    assert abs(small - leaf.resize((16, 16), Image.Resampling.BOX)).mean() < 8
    assert len(client.app.state.tiles) == 0
    assert np.array_equal(pixels_of(client.get(f"{service}/full/max/0/gray.png").content), leaf)


@contextmanager
def published(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_exported_folder_is_read_back(context, pages, tmp_path, monkeypatch):
    with published(tmp_path) as url:
        assert export(context, tmp_path / "whole", "千字文", f"{url}/whole/").written == 1
        check_read_back(f"{url}/whole/collection.json", context, pages)
        monkeypatch.setattr(iiif_image, "MAX_AREA", 300**2)
        monkeypatch.setattr(iiif_image, "TILE", 256)
        done = export(with_settings(context, iiif_base_url=f"{url}/tiled"), tmp_path / "tiled")
        assert (done.written, done.failures) == (2, [])
        check_read_back(f"{url}/tiled/works/1/manifest.json", context, pages)
    manifest = json.loads((tmp_path / "tiled/works/1/manifest.json").read_bytes())
    assert "service" not in manifest
    (text,) = manifest["items"][0]["annotations"]
    file = tmp_path / text["id"].removeprefix(f"{url}/")
    assert json.loads(file.read_bytes())["items"] == text["items"]

    with pytest.raises(UsageError, match="base URL"):
        export(context, tmp_path / "none", base_url="example.org")
    with context.database.write() as session:
        its = OriginalChunk.sha256 == file.parent.name[:64]
        session.execute(update(OriginalChunk).where(its).values(data=b"damaged"))
    done = export(context, tmp_path / "damaged", "千字文")
    assert [name for name, _ in done.failures] == ["leaf2.png"]
    left = json.loads((tmp_path / "damaged/works/1/manifest.json").read_bytes())["items"]
    assert [canvas["label"]["none"] for canvas in left] == [["leaf10.png"]]


def test_only_named_viewers_are_let_in_and_only_with_the_token(monkeypatch):
    def allowed(response):
        return response.status_code, response.headers.get("access-control-allow-origin")

    path, token = "/iiif/collection.json", {"Authorization": "Bearer a-token"}
    asking = {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    named, other = {"Origin": VIEWER}, {"Origin": f"{VIEWER}.example"}
    monkeypatch.setenv(
        "CALLIINDEX_IIIF_ORIGINS", "http://localhost:3000, HTTPS://Viewer.example:443/"
    )
    with open_context() as context:
        closed = client_of(with_settings(context, iiif_origins=""))
        assert allowed(closed.get(path, headers=named)) == (200, None)
        assert allowed(closed.options(path, headers=named | asking)) == (403, None)

        client = client_of(with_settings(context, access_token=SecretStr("a-token")))
        assert allowed(client.options(path, headers=named | asking)) == (200, VIEWER)
        assert allowed(client.get(path, headers=named)) == (401, VIEWER)
        assert allowed(client.get(path, headers=named | token)) == (200, VIEWER)
        assert allowed(client.post(path, headers=named | token))[0] == 403
        assert allowed(client.options(path, headers=other | asking)) == (401, None)
        assert allowed(client.get(path, headers=other | token)) == (200, None)
        assert allowed(client.options("/api/status", headers=named | asking)) == (401, None)
        assert allowed(client.get("/api/status", headers=named | token)) == (200, None)
        for site, policy in ((named, "cross-origin"), (other, "same-origin")):
            response = client.get(path, headers=token | {"Referer": site["Origin"] + "/view"})
            assert response.headers["cross-origin-resource-policy"] == policy


@pytest.mark.parametrize("origins", ["*", "null", "https://*.example", f"{VIEWER}/a", "a.example"])
def test_an_origin_is_one_site(monkeypatch, origins):
    monkeypatch.setenv("CALLIINDEX_IIIF_ORIGINS", origins)
    with pytest.raises(UsageError, match="CALLIINDEX_IIIF_ORIGINS"):
        load_settings()
