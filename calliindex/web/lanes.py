"""Slow requests take turns, each kind in its own lane, so that none waits behind another kind."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fastapi import HTTPException, Request

_RETRY_SECONDS = 5
_PATIENCE_SECONDS = 10
_CLIENT_CLOSED_REQUEST = 499  # nginx's word for it. Nobody is left to read it.


class Lane:
    """Waiting here holds no thread, and how many go at once bounds the memory in use.

    A request that finds `patient` others waiting gives up unless the queue moves quickly.
    """

    def __init__(self, at_once: int, most_waiting: int, patient: int | None = None) -> None:
        self._turns, self._most_waiting = asyncio.Semaphore(at_once), most_waiting
        self._patient, self.waiting = patient or most_waiting, 0

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[None]:
        if self._turns.locked():
            await self._wait(request)
        else:
            await self._turns.acquire()
        try:
            yield
        finally:
            self._turns.release()

    async def _wait(self, request: Request) -> None:
        if self.waiting >= self._most_waiting:
            raise _busy()
        patience = _PATIENCE_SECONDS if self.waiting >= self._patient else None
        self.waiting += 1
        turn, gone = map(asyncio.ensure_future, (self._turns.acquire(), _departure(request)))
        is_served = has_gone = False
        try:
            await asyncio.wait((turn, gone), timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            has_gone = gone.done()
            is_served = turn.done() and not has_gone
        finally:
            self.waiting -= 1
            gone.cancel()
            if not turn.cancel() and not is_served:  # Its turn came just as it left.
                self._turns.release()
        if has_gone:
            raise HTTPException(_CLIENT_CLOSED_REQUEST, "The client has gone.")
        if not is_served:
            raise _busy()


def _busy() -> HTTPException:
    again = {"Retry-After": str(_RETRY_SECONDS)}
    return HTTPException(503, "The server is busy; try again in a few seconds.", again)


async def _departure(request: Request) -> bool:
    """The route has read whatever it wants of the body by now."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return True


@dataclass(frozen=True)
class Lanes:
    recognition: Lane = field(default_factory=lambda: Lane(2, 24, patient=8))
    bulk: Lane = field(default_factory=lambda: Lane(2, 200))
    """Uploads, imports, exports and the like."""
    listing: Lane = field(default_factory=lambda: Lane(4, 200))
    """Searches and manifests."""
    pictures: Lane = field(default_factory=lambda: Lane(2, 2000))
    tiles: Lane = field(default_factory=lambda: Lane(4, 2000))
    """Apart from the pictures, since a page's first tile waits for it to be decoded."""
