"""Crops of a page that is larger than its preview."""

import hashlib
import io

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import insert, select, update

from calliindex.imaging import preview
from calliindex.services.admin.removal import remove_images
from calliindex.services.catalogue import close_ups, tiles
from calliindex.services.catalogue.held import Held
from calliindex.store.models import Character, Page
from tests.support import wait_until
from tests.web.browser.driving import library_of
from tests.web.test_api import client_of

STRIPES = np.tile(np.repeat(np.array([0, 255], np.uint8), 2), (600, 200))
"""Too fine for the preview."""


@pytest.fixture
def striped(tmp_path_factory, monkeypatch):
    """A client, the library, and the address of a small box and of a large one."""
    monkeypatch.setattr(preview, "_PREVIEW_PIXELS", STRIPES.size // 16)
    monkeypatch.setattr(close_ups, "_previews", Held(2**30, seconds=3600))
    file = io.BytesIO()
    Image.fromarray(STRIPES).save(file, "PNG")
    with library_of(tmp_path_factory, {"stripes.png": file.getvalue()}) as context:
        with context.database.write() as session:
            session.execute(update(Page).values(preview=preview.make_preview(STRIPES), turn=0))
            page = session.scalars(select(Page)).one()
            where = {"image_id": page.image_id, "page_id": page.id, "page": 1, "x": 70, "y": 70}
            boxes = [{"id": side, "width": side, "height": side, **where} for side in (80, 400)]
            session.execute(insert(Character), boxes)
        sha256 = hashlib.sha256(file.getvalue()).hexdigest()
        yield client_of(context), context, *(f"/characters/{sha256}/{n}.jpg" for n in (80, 400))


def counting(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or real(*given))
    return calls


def test_crops_are_sharp_from_one_decoding_and_go_with_their_image(striped, monkeypatch):
    client, context, small, large = striped
    wholes = counting(monkeypatch, tiles, "full_pixels")
    previews = counting(monkeypatch, close_ups, "page_pixels")
    for side in (64, 100, 200):
        assert client.get(large, params={"side": side}).status_code == 200
    assert (len(previews), len(wholes)) == (1, 0)

    crops = [np.asarray(Image.open(io.BytesIO(client.get(one).content))) for one in (small, large)]
    assert np.abs(crops[0].astype(int) - STRIPES[59:161, 59:161]).max() < 20
    assert crops[1].shape == (480, 480)
    assert (len(previews), len(wholes)) == (1, 1)

    tag = client.get(large, params={"side": 64}).headers["etag"]
    remove_images(context, [1])
    assert client.get(large, params={"side": 64}, headers={"If-None-Match": tag}).status_code == 404
    assert client.get(small).status_code == 404


def test_previews_are_few_and_soon_forgotten():
    held = Held(2 * STRIPES.nbytes, seconds=0.2)
    for key in range(5):
        assert held.get(key, lambda: STRIPES) is STRIPES
    assert len(held) <= 2
    wait_until(lambda: len(held) == 0)
