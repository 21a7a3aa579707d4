"""A server that is busy with recognition, on a real socket."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from calliindex.api import Library
from calliindex.web import app, lanes
from tests.support import wait_until
from tests.web.browser.driving import library_of, serving
from tests.web.test_pages import SEAL, sha


def test_pictures_pass_queries_while_the_excess_is_refused_and_the_abandoned_dropped(
    tmp_path_factory, monkeypatch
):
    begun, may_end, style, lane = [], threading.Event(), Library.style, lanes.Lane(1, 2, patient=1)

    def held_up(self, *images, **options):
        begun.append(images[0])
        assert may_end.wait(60)
        return style(self, *images, **options)

    monkeypatch.setattr(Library, "style", held_up)
    monkeypatch.setattr(app, "Lanes", lambda: lanes.Lanes(recognition=lane))
    with (
        library_of(tmp_path_factory, {"a.png": SEAL[0]}) as library,
        serving(library) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
        ThreadPoolExecutor() as pool,
    ):

        def ask(number, **options):
            return client.post("/api/query/style", files={"file": SEAL[number]}, **options)

        running = pool.submit(ask, 1)
        wait_until(lambda: begun)
        with pytest.raises(httpx.ReadTimeout):
            ask(2, timeout=httpx.Timeout(60, read=0.3))
        wait_until(lambda: not lane.waiting)
        waiting = [pool.submit(ask, 3)]
        wait_until(lambda: lane.waiting == 1)
        monkeypatch.setattr(lanes, "_PATIENCE_SECONDS", 0.05)
        assert ask(6).status_code == 503
        monkeypatch.setattr(lanes, "_PATIENCE_SECONDS", 60)
        waiting.append(pool.submit(ask, 3))
        wait_until(lambda: lane.waiting == 2)
        refused = ask(4)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        image = sha(SEAL[0])
        for path in (
            *("/", f"/images/{image}", f"/pictures/{image}/1/small.jpg"),
            *(f"/iiif/pages/{image}-1/full/max/0/default.jpg", "/api/query/character?text=之"),
        ):
            assert (path, client.get(path).status_code) == (path, 200)
        may_end.set()
        assert [one.result().json()["style"] for one in (running, *waiting)] == ["seal"] * 3
        assert ask(5).status_code == 200
    assert begun == [SEAL[1], SEAL[3], SEAL[3], SEAL[5]]
