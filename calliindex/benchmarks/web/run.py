"""`benchmark web`: the gallery as a library grows, the cost of HTTP, and many clients at once."""

import hashlib
import io
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import httpx
from PIL import Image
from sqlalchemy import update

from calliindex.api import Library
from calliindex.benchmarks.changes.libraries import build, work
from calliindex.benchmarks.dataset import load_styled
from calliindex.benchmarks.report import Cell, Report, Table
from calliindex.benchmarks.scratch import scratch_settings
from calliindex.benchmarks.web.load import under_load
from calliindex.benchmarks.web.serving import Server, serving
from calliindex.services.context import Context, open_context
from calliindex.store.models import Label
from calliindex.threads import limit_threads

_SAMPLE = Path(__file__).parents[2] / "sample"
_SMALL = 1000
_INGESTED = 50
_ROUNDS = 40
_FILES_AN_UPLOAD = 50
_MOST_REQUESTS = 200  # of one client
_MOST_SECONDS = 120
_NOTES = [
    "Times are medians of wall time on loopback, taken in turns, and include the client's own.",
    "The gallery's libraries are filled with copies of the sample's rows, one character an image. "
    "The times are of the HTML alone.",
    "The queries and the clients use the bundled sample, ingested in the ordinary way.",
]

Row = dict[str, Cell]


def benchmark_web(characters: int, clients: int, files: int, page: Path | None = None) -> Report:
    limit_threads()
    questions = [file.read_bytes() for file in sorted((_SAMPLE / "unseen").glob("*.png"))]
    with scratch_settings() as settings, open_context(settings) as context:
        library = Library(context)
        library.add(_SAMPLE / "library.zip")
        library.add(page := page or _SAMPLE / "collection/scroll.jpg")
        gallery = _gallery(characters)
        with serving(settings) as server:
            load, statuses = _load(server, page.read_bytes(), clients)
            query = _query(server, library, questions)
            crowd = _crowd(server, clients, questions, _variants(questions, files))
    tables = [
        Table("A gallery page", gallery),
        Table("A warm style query", [query]),
        Table("Clients during an ingest", [crowd]),
        Table(f"While {clients} clients ask the style of {page.name}", load),
    ]
    asked = f"Of those queries, {statuses[200]} were answered and {statuses[503]} told to wait."
    return Report("web", tables, notes=[*_NOTES, asked])


def _load(server: Server, page: bytes, clients: int) -> tuple[list[Row], Counter[int]]:
    image = hashlib.sha256(page).hexdigest()
    paths = {
        "thumbnail": f"/pictures/{image}/1/small.jpg",
        "tile": f"/iiif/pages/{image}-1/0,0,512,512/max/0/default.jpg",
        "gallery": "/",
        "viewer": f"/images/{image}",
        "dictionary": "/dictionary?text=之",
    }
    return under_load(server, paths, page, clients, _ROUNDS)


def _gallery(characters: int) -> list[Row]:
    with ExitStack() as stack:
        sizes = (_SMALL, characters)
        libraries = [stack.enter_context(_filled(size)) for size in sizes]
        pages = {
            "first": ["/", "/"],
            "one style": ["/?style=seal"] * 2,
            "deep": [f"/?after={size * 9 // 10}" for size in sizes],
        }
        times = {
            name: _in_turns(
                [partial(_get, one, path) for (_, one), path in zip(libraries, paths, strict=True)]
            )
            for name, paths in pages.items()
        }
        times["first, just after a write"] = [
            median(_after_write(context, client, turn) for turn in range(5))
            for context, client in libraries
        ]
    return [
        {"page": name, f"ms at {_SMALL:,}": few, f"ms at {characters:,}": many, "ratio": many / few}
        for name, (few, many) in times.items()
    ]


@contextmanager
def _filled(size: int) -> Iterator[tuple[Context, httpx.Client]]:
    with scratch_settings() as settings, open_context(settings) as context:
        build(settings, load_styled(_SAMPLE / "library.zip"), _INGESTED, size)
        work(context)
        with serving(settings) as server, server.client() as client:
            yield context, client


def _after_write(context: Context, client: httpx.Client, turn: int) -> float:
    with context.database.write() as session:
        session.execute(update(Label).where(Label.image_id == 1).values(character=f"Text {turn}"))
    return _milliseconds(partial(_get, client, "/"))


def _query(server: Server, library: Library, questions: Sequence[bytes]) -> Row:
    first, second = cycle(questions), cycle(questions)
    with server.client() as client:
        direct, remote = _in_turns(
            [lambda: library.style(next(first)), lambda: _ask(client, "style", next(second))]
        )
    return {"direct, ms": direct, "over HTTP, ms": remote, "ratio": remote / direct}


def _crowd(server: Server, clients: int, questions: Sequence[bytes], files: list[bytes]) -> Row:
    """The clients browse and ask without pause, until the uploaded files' jobs are all done."""
    over, start, peaks = threading.Event(), time.monotonic(), []
    with server.client() as client, ThreadPoolExecutor(clients) as pool:
        before = _get(client, "/api/status").json()["images"]
        pictures = re.findall(r'src="(/pictures/[^"]+)"', _get(client, "/").text)
        visits = [
            pool.submit(_visit, server, question, picture, over)
            for question, picture in islice(zip(cycle(questions), cycle(pictures)), clients)
        ]
        try:
            for at in range(0, len(files), _FILES_AN_UPLOAD):
                batch = [("file", file) for file in files[at : at + _FILES_AN_UPLOAD]]
                client.post("/api/uploads", files=batch, data={"work": "New"}).raise_for_status()
            while True:
                peaks.append(server.megabytes())
                status = _get(client, "/api/status").json()
                left = status["jobs"]["pending"] + status["jobs"]["running"]
                if not left or time.monotonic() - start > _MOST_SECONDS:
                    break
                time.sleep(0.5)
        finally:
            over.set()
    results = [one for visit in visits for one in visit.result()]
    times = [one for one in results if one is not None]
    return {
        "clients": len(visits),
        "files ingested": status["images"] - before,
        "jobs failed or left": status["jobs"]["failed"] + left,
        "seconds": time.monotonic() - start,
        "requests": len(results),
        "refused or failed": len(results) - len(times),
        "median ms": median(times) if times else None,
        "95th percentile ms": quantiles(times, n=20)[-1] if len(times) > 1 else None,
        "peak MB, with workers": max(filter(None, peaks), default=None),
    }


def _visit(
    server: Server, question: bytes, picture: str, over: threading.Event
) -> list[float | None]:
    """Each request's time, or None for an error."""
    results: list[float | None] = []
    with server.client() as client:
        steps = [partial(_get, client, path) for path in ("/", "/?style=seal", picture, "/health")]
        steps += [partial(_ask, client, kind, question) for kind in ("style", "similar")]
        for step in islice(cycle(steps), _MOST_REQUESTS):
            if over.is_set():
                break
            try:
                results.append(_milliseconds(step))
            except httpx.HTTPError:
                results.append(None)
    return results


def _variants(images: Sequence[bytes], count: int) -> list[bytes]:
    """Distinct files, as a copy would not be described again."""
    variants = []
    for number, data in enumerate(islice(cycle(images), count)):
        image, file = Image.open(io.BytesIO(data)).convert("L"), io.BytesIO()
        image.rotate(5 * (number + 1) / count, Image.Resampling.BICUBIC, fillcolor=255).save(
            file, "PNG"
        )
        variants.append(file.getvalue())
    return variants


def _get(client: httpx.Client, path: str) -> httpx.Response:
    return client.get(path).raise_for_status()


def _ask(client: httpx.Client, kind: str, image: bytes) -> httpx.Response:
    return client.post(f"/api/query/{kind}", files={"file": image}).raise_for_status()


def _in_turns(works: Sequence[Callable[[], object]]) -> list[float]:
    """Each one's median time, after a round to warm up. Taking turns evens out other load."""
    rounds = [[_milliseconds(work) for work in works] for _ in range(_ROUNDS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
