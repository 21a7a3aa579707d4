"""Arrays that are slow to make, kept in memory for the requests that follow."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any] | None)


class Held(Generic[Array]):
    """All go so many seconds after the first came, as an image may be removed."""

    def __init__(self, most_bytes: int, seconds: float) -> None:
        self._most_bytes, self._seconds = most_bytes, seconds
        self._held: dict[Hashable, tuple[Array, int]] = {}
        self._bytes = 0
        self._changing = threading.Lock()

    def __len__(self) -> int:
        return len(self._held)

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """The key must say all that the array depends on."""
        if found := self._held.get(key):
            return found[0]
        array = make()
        if array is not None and array.nbytes <= self._most_bytes:
            self._keep(key, array, array.nbytes)
        return array

    def _keep(self, key: Hashable, array: Array, size: int) -> None:
        with self._changing:
            if not self._held:
                timer = threading.Timer(self._seconds, self.forget)
                timer.daemon = True
                timer.start()
            if key not in self._held:
                self._held[key] = array, size
                self._bytes += size
            while self._bytes > self._most_bytes:
                self._bytes -= self._held.pop(next(iter(self._held)))[1]

    def forget(self) -> None:
        with self._changing:
            self._held, self._bytes = {}, 0
