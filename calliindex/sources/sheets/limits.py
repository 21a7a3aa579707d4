"""How large a sheet may be. A server, which reads sheets in its own process, allows less."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class SheetLimits:
    cells: int
    expanded_mb: int
    file_mb: float


_USUAL = SheetLimits(cells=20_000_000, expanded_mb=200, file_mb=math.inf)
_UPLOADED = SheetLimits(cells=1_000_000, expanded_mb=30, file_mb=20)
_current = ContextVar("sheet_limits", default=_USUAL)


def sheet_limits() -> SheetLimits:
    return _current.get()


@contextmanager
def as_uploaded() -> Iterator[None]:
    """For every sheet that is read in this block, however deep in an archive."""
    token = _current.set(_UPLOADED)
    try:
        yield
    finally:
        _current.reset(token)
