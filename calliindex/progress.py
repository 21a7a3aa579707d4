"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

Item = TypeVar("Item")
Advance = Callable[[str, int, int | None], None]
"""Takes the stage's title, the items done and the total, if known."""

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress() -> Iterator[Advance]:
    console = Console(stderr=True, markup=False, highlight=False)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)
    last_line = time.monotonic()

    def show_bar(title: str, done: int, total: int | None) -> None:
        bar.update(task, description=title, completed=done, total=total)

    def show_line(title: str, done: int, total: int | None) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            console.print(f"{title}: {done}" + (f" of {total}" if total else ""))

    if console.is_terminal:
        with bar:
            yield show_bar
    else:
        yield show_line


def track(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, showing how many have passed."""
    with progress() as advance:
        for done, item in enumerate(items, start=1):
            yield item
            advance(title, done, total)
