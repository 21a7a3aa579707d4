"""Whether pictures and pages wait behind recognition."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from calliindex.benchmarks.report import Cell
from calliindex.benchmarks.web.serving import Server

_PAUSE_SECONDS = 0.02


def under_load(
    server: Server, paths: Mapping[str, str], question: bytes, clients: int, rounds: int
) -> tuple[list[dict[str, Cell]], Counter[int]]:
    """Also the queries' statuses. Each client asks without pause, unless told to wait."""
    over, statuses = threading.Event(), Counter[int]()

    def ask() -> None:
        with server.client() as client:
            while not over.is_set():
                answer = client.post("/api/query/style", files={"file": question})
                statuses[answer.status_code] += 1
                over.wait(float(answer.headers.get("retry-after", 0)))

    idle = _times(server, paths, rounds)
    with ThreadPoolExecutor(clients) as pool:
        askers = [pool.submit(ask) for _ in range(clients)]
        try:
            while not (statuses[200] or any(one.done() for one in askers)):
                time.sleep(_PAUSE_SECONDS)
            busy = _times(server, paths, rounds)
        finally:
            over.set()
    for one in askers:
        one.result()
    return [
        {
            "request": name,
            "idle ms": median(idle[name]),
            "busy ms": median(busy[name]),
            "ratio": median(busy[name]) / median(idle[name]),
            "busy, 95th percentile ms": quantiles(busy[name], n=20)[-1],
        }
        for name in paths
    ], statuses


def _times(server: Server, paths: Mapping[str, str], rounds: int) -> dict[str, list[float]]:
    """Milliseconds, after a round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in paths}
    with server.client() as client:
        for name in [*paths] * (rounds + 1):
            time.sleep(_PAUSE_SECONDS)
            times[name].append(
                1000 * client.get(paths[name]).raise_for_status().elapsed.total_seconds()
            )
    return {name: own[1:] for name, own in times.items()}
