"""Slow requests take turns, each kind in its own lane, so that none waits behind another kind."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fastapi import HTTPException, Request

_RETRY_SECONDS = 5
_CLIENT_CLOSED_REQUEST = 499  # nginx's word for it. Nobody is left to read it.


class Lane:
    """Waiting here holds no thread, and how many go at once bounds the memory in use."""

    def __init__(self, at_once: int, most_waiting: int) -> None:
        self._turns, self._most_waiting = asyncio.Semaphore(at_once), most_waiting
        self.waiting = 0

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
            again = {"Retry-After": str(_RETRY_SECONDS)}
            raise HTTPException(503, "The server is busy; try again in a few seconds.", again)
        self.waiting += 1
        turn, gone = map(asyncio.ensure_future, (self._turns.acquire(), _departure(request)))
        is_served = False
        try:
            await asyncio.wait((turn, gone), return_when=asyncio.FIRST_COMPLETED)
            is_served = not gone.done()
        finally:
            self.waiting -= 1
            gone.cancel()
            if not turn.cancel() and not is_served:  # Its turn came just as it left.
                self._turns.release()
        if not is_served:
            raise HTTPException(_CLIENT_CLOSED_REQUEST, "The client has gone.")


async def _departure(request: Request) -> bool:
    """The route has read whatever it wants of the body by now."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return True


@dataclass(frozen=True)
class Lanes:
    recognition: Lane = field(default_factory=lambda: Lane(2, 16))
    bulk: Lane = field(default_factory=lambda: Lane(2, 200))
    """Uploads, imports, exports and the like."""
    listing: Lane = field(default_factory=lambda: Lane(4, 200))
    """Searches and manifests."""
    pictures: Lane = field(default_factory=lambda: Lane(2, 2000))
    tiles: Lane = field(default_factory=lambda: Lane(4, 2000))
    """Apart from the pictures, since a page's first tile waits for it to be decoded."""
