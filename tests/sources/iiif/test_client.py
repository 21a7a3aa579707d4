import gzip
import time
from contextlib import closing

import pytest

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.iiif import client as module
from calliindex.sources.iiif.addresses import web_url
from calliindex.sources.iiif.client import Client, retry_after
from tests.sources.iiif.server import Server

GZIP = {"Content-Encoding": "gzip"}


def fetch(url, **settings):
    waits = []
    with closing(Client(web_url(url), Settings(**settings), waits.append)) as client:
        return client.image(web_url(url)), waits


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("9" * 400, 300), ("-1", 0), ("soon", 0), ("Thu, 01 Jan 1970 00:01:00 GMT", 50)],
)
def test_retry_after(header, seconds):
    assert retry_after(header, now=10) == seconds


def test_requests_are_paced_backed_off_and_put_off_when_asked(server, monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now)
    busy = [(503, {}, b""), (500, {}, b""), (429, {"Retry-After": "40"}, b""), b"scan"]
    body, waits = fetch(server.put("/a", (302, {"Location": server.put("/b", busy)}, b"")))
    assert (body, waits) == (b"scan", pytest.approx([0.5, 1, 2, 40]))
    assert server.agent.startswith("calliindex")


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        ((404, {}, b""), "HTTP 404", 1),
        ((503, {}, b""), "HTTP 503", 4),
        ((302, {"Location": "/a"}, b""), "redirected", 11),
        ((200, {"Content-Length": 9}, b"short"), "no whole answer", 4),
        ((200, {"Content-Length": 2**21}, b""), "CALLIINDEX_MAX_FILE_MB", 1),
        (lambda out: out.write(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(2**21)), "MAX_FILE_MB", 1),
        ((200, GZIP, gzip.compress(bytes(2**23))), "CALLIINDEX_MAX_FILE_MB", 1),
        ((200, GZIP, gzip.compress(b"scan")[:-9]), "cut short", 1),
        ((200, GZIP, b"not gzip"), "damaged", 1),
    ],
)
def test_bad_answers(server, answer, cause, requests):
    with pytest.raises(BadInputError, match=cause):
        fetch(server.put("/a", answer), max_file_mb=1)
    assert len(server.asked) == requests


def test_compressed_answers_are_expanded(server):
    body = b"scan" * 2**20
    assert fetch(server.put("/a", (200, GZIP, gzip.compress(body))))[0] == body


def test_documents_have_a_lower_limit(server, monkeypatch):
    monkeypatch.setattr(module, "_DOCUMENT_MB", 1)
    url = web_url(server.put("/a", (200, GZIP, gzip.compress(b"{" + b" " * 2**21 + b"}"))))
    with closing(Client(url, Settings())) as client, pytest.raises(BadInputError, match="1 MB"):
        client.document(url)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_dripping_server_meets_the_deadline(server, start):
    def drip(out):
        out.write(start)
        for _ in range(400):
            out.write(b"x")
            time.sleep(0.005)

    with pytest.raises(BadInputError, match="too slow"):
        fetch(server.put("/a", drip), http_timeout_seconds=0.04)


def test_redirects_reach_neither_files_nor_other_private_ports(server, tmp_path):
    with Server() as other:
        for target, cause in ((other.url, "private address"), (tmp_path.as_uri(), "not an http")):
            with pytest.raises(BadInputError, match=cause):
                fetch(server.put("/a", (302, {"Location": target}, b"")))
        assert other.asked == []
