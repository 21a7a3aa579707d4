"""Throwaway libraries and fresh processes, for the benchmarks that need the real store."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import inspect

from calliindex.errors import CalliindexError, UsageError
from calliindex.settings import PREFIX, Settings, load_settings
from calliindex.store.database import Database, parse_url

Result = TypeVar("Result")

COMMAND = (sys.executable, "-m", "calliindex")


@contextmanager
def scratch_settings(**changes: Any) -> Iterator[Settings]:
    """The user's settings, but with an empty embedded library."""
    with tempfile.TemporaryDirectory(prefix="calliindex-benchmark-") as home:
        apart = {"home": Path(home), "database_url": None, "broker_url": None}
        yield load_settings().model_copy(update=apart | changes)


def require_empty_database(given: str) -> None:
    url = parse_url(given)
    if url.get_backend_name() != "postgresql":
        raise UsageError("Give --database-url as postgresql://USER:PASSWORD@HOST/NAME.")
    with closing(Database(url)) as database, database.read() as session:
        if inspect(session.connection()).get_table_names():
            raise UsageError("The database has tables; give --database-url an empty one.")


def environment(settings: Settings) -> dict[str, str]:
    """The variables under which a command uses this scratch library, and never the user's."""
    ours = {
        "HOME": str(settings.home),
        "SEARCH": settings.search.value,
        "DATABASE_URL": settings.database_url.get_secret_value() if settings.database_url else "",
        "BROKER_URL": settings.broker_url.get_secret_value() if settings.broker_url else "",
    }
    ours = {PREFIX + name: value for name, value in ours.items()}
    return {name: value for name, value in os.environ.items() if name.upper() not in ours} | ours


def run_command(
    settings: Settings, words: Sequence[str], variables: Mapping[str, str] | None = None
) -> str:
    """What `calliindex WORDS` prints, on this scratch library."""
    ours = {**environment(settings), **(variables or {})}
    done = subprocess.run([*COMMAND, *words], env=ours, capture_output=True, text=True)
    if done.returncode:
        raise CalliindexError(f"`{' '.join(words)}` failed: {done.stderr.strip()}")
    return done.stdout


def in_fresh_process(function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(process: int | str = "self") -> int | None:
    """The most memory that a process has held. Only Linux tells this apart from its parent's."""
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    except OSError:
        return None
    return int(found[1]) // 1024 if found else None
