"""Sockets that reach only permitted addresses and give up at a deadline."""

import ssl
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import httpcore
import httpx

from calliindex.sources.iiif.addresses import Endpoint, Resolver, permitted_addresses


@dataclass
class Deadline:
    """When the present request must end. Kept at the socket, so that it covers headers too."""

    at: float = 0.0

    def shorten(self, timeout: float | None) -> float:
        left = self.at - time.monotonic()
        if left <= 0:
            raise httpcore.ReadTimeout("the deadline has passed")
        return min(left, timeout or left)


class _TimedStream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream, deadline: Deadline) -> None:
        self._stream = stream
        self._deadline = deadline

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._deadline.shorten(timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, timeout)

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        secured = self._stream.start_tls(ssl_context, server_hostname, timeout)
        return _TimedStream(secured, self._deadline)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class GuardedNetwork(httpcore.NetworkBackend):
    """Connects to the very addresses that were checked, so a second DNS answer cannot differ."""

    def __init__(
        self, named: Endpoint, deadline: Deadline, resolve: Resolver, inner: httpcore.NetworkBackend
    ) -> None:
        self._named = named
        self._deadline = deadline
        self._resolve = resolve
        self._inner = inner
        self._named_addresses: Sequence[str] = ()

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        failure: Exception = httpcore.ConnectError("the name has no address")
        for address in self._addresses((host, port)):
            try:
                stream = self._inner.connect_tcp(address, port, self._deadline.shorten(timeout))
                return _TimedStream(stream, self._deadline)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure

    def _addresses(self, target: Endpoint) -> Sequence[str]:
        # The named host may be private, so it keeps its first answer and cannot turn private later.
        if target == self._named and self._named_addresses:
            return self._named_addresses
        try:
            addresses = permitted_addresses(target, self._named, self._resolve)
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(str(error)) from error
        if target == self._named:
            self._named_addresses = addresses
        return addresses


class GuardedTransport(httpx.HTTPTransport):
    def __init__(self, network: GuardedNetwork) -> None:
        context = httpx.create_ssl_context()
        super().__init__(verify=context)
        # httpx has no argument for the network backend.
        self._pool = httpcore.ConnectionPool(context, keepalive_expiry=5, network_backend=network)
