"""A IIIF server on the loopback interface, and documents for it to serve."""

import contextlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

from calliindex.settings import Settings
from calliindex.sources.iiif.source import open_iiif

SCAN = Image.fromarray(np.random.default_rng(0).integers(0, 256, (70, 100, 3), dtype=np.uint8))


def png(image=SCAN):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def same(data, image=SCAN):
    return np.array_equal(Image.open(io.BytesIO(data)), image)


@contextlib.contextmanager
def scan(url, **settings):
    with open_iiif(url, Settings(http_requests_per_second=5000, **settings)) as source:
        yield list(source.entries())


def canvas(name, *bodies):
    paintings = [{"motivation": "painting", "body": body} for body in bodies]
    return {"id": name, "type": "Canvas", "items": [{"items": paintings}]}


def manifest(*canvases, **more):
    return {"type": "Manifest", "items": list(canvases), **more}


def collection(*links, **more):
    return {"@type": "sc:Collection", "members": [{"@id": link} for link in links], **more}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.agent = self.headers["User-Agent"]
        answer = self.server.routes.get(self.path, (404, {}, b""))
        with contextlib.suppress(OSError):
            if callable(answer):
                return answer(self.wfile)
            if isinstance(answer, list):
                answer = answer.pop(0)
            if isinstance(answer, dict):
                answer = json.dumps(answer).encode()
            status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """A route is a document, bytes, (status, headers, body), a list of those, or a writer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.asked = {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def put(self, path, answer):
        self.routes[path] = answer
        return self.url + path

    def info(self, version=2, level=0, **more):
        context = f"http://iiif.io/api/image/{version}/context.json"
        described = {"@context": context, "profile": f"level{level}", "width": 100, "height": 70}
        return self.put("/s/info.json", described | more)

    def tiles(self, size="{w},", quality="default"):
        for x, w in ((0, 64), (64, 36)):
            for y, h in ((0, 64), (64, 6)):
                path = f"/s/{x},{y},{w},{h}/{size.format(w=w, h=h)}/0/{quality}.jpg"
                self.put(path, png(SCAN.crop((x, y, x + w, y + h))))
