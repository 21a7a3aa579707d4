"""Polite, bounded HTTP requests."""

import codecs
import json
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpcore
import httpx

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.iiif.addresses import endpoint_of, system_resolver, web_url
from calliindex.sources.iiif.transport import Deadline, GuardedNetwork, GuardedTransport
from calliindex.sources.limits import check_file_size

_ATTEMPTS = 4
_REDIRECTS = 10
_LONGEST_WAIT = 300.0
_DOCUMENT_MB = 128
_TIMEOUTS_A_REQUEST = 3
_SLOWEST_BYTES_A_SECOND = 20_000
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_HEADERS = {"User-Agent": "calliindex (IIIF client)", "Accept-Encoding": "gzip"}
_JSON_FIRST = "application/ld+json, application/json, */*;q=0.1"


class NoAnswerError(BadInputError):
    """The server is down or overloaded, so asking it in another way will not help."""


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    """After redirects."""
    headers: httpx.Headers
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            document = json.loads(self.body)
        except (ValueError, RecursionError):
            raise BadInputError("the answer is not valid JSON") from None
        if not isinstance(document, dict):
            raise BadInputError("the answer is not a IIIF document")
        return document


def retry_after(header: str, now: float) -> float:
    """The seconds that a Retry-After header asks for (RFC 9110, 10.2.3), capped."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - now if date else int(header)
    except (ValueError, OverflowError):
        return 0.0
    return max(0.0, min(seconds, _LONGEST_WAIT))


class Client:
    def __init__(
        self, named: httpx.URL, settings: Settings, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self._settings = settings
        self._sleep = sleep
        self._interval = 1 / settings.http_requests_per_second
        self._ready_at: dict[str, float] = {}
        self._deadline = Deadline()
        network = GuardedNetwork(
            endpoint_of(named), self._deadline, system_resolver, httpcore.SyncBackend()
        )
        # Used without httpx.Client, whose proxies, .netrc and redirects would bypass our checks.
        self._transport = GuardedTransport(network)

    def close(self) -> None:
        self._transport.close()

    def document(self, url: httpx.URL) -> Reply:
        """Fetch JSON. Anything else is abandoned at its first bytes and has an empty body."""
        return self._follow(url, document=True)

    def image(self, url: httpx.URL) -> bytes:
        return self._follow(url, document=False).body

    def _follow(self, url: httpx.URL, document: bool) -> Reply:
        for _ in range(_REDIRECTS + 1):
            answer = self._persist(url, document)
            if isinstance(answer, Reply):
                return answer
            url = answer
        raise BadInputError(f"the server redirected more than {_REDIRECTS} times")

    def _persist(self, url: httpx.URL, document: bool) -> Reply | httpx.URL:
        for attempt in range(1, _ATTEMPTS + 1):
            if (wait := self._ready_at.get(url.host, 0) - time.monotonic()) > 0:
                self._sleep(wait)
            self._hold(url, self._interval)
            try:
                return self._request(url, document)
            except httpx.TimeoutException:
                cause = "was too slow; raise CALLIINDEX_HTTP_TIMEOUT_SECONDS to wait longer"
            except httpx.TransportError as error:
                cause = f"gave no whole answer ({error})"
            except NoAnswerError as error:
                cause = str(error)
            self._hold(url, min(self._interval * 2**attempt, _LONGEST_WAIT))
        raise NoAnswerError(f"in {_ATTEMPTS} tries {url.host} {cause}")

    def _hold(self, url: httpx.URL, seconds: float) -> None:
        self._ready_at[url.host] = max(self._ready_at.get(url.host, 0), time.monotonic() + seconds)

    def _request(self, url: httpx.URL, document: bool) -> Reply | httpx.URL:
        timeout = self._settings.http_timeout_seconds
        self._deadline.at = time.monotonic() + _TIMEOUTS_A_REQUEST * timeout
        request = httpx.Request(
            "GET",
            url,
            headers={**_HEADERS, "Accept": _JSON_FIRST if document else "*/*"},
            extensions={"timeout": httpx.Timeout(timeout).as_dict()},
        )
        response = self._transport.handle_request(request)
        try:
            status = response.status_code
            if response.has_redirect_location:
                return web_url(response.headers["Location"], url)
            if status in _PASSING_STATUSES:
                self._hold(url, retry_after(response.headers.get("Retry-After", ""), time.time()))
                raise NoAnswerError(f"answered HTTP {status}")
            if status != httpx.codes.OK:
                raise BadInputError(f"{url.host} answered HTTP {status}")
            return Reply(url, response.headers, self._body(response, document))
        finally:
            response.close()

    def _body(self, response: httpx.Response, document: bool) -> bytes:
        check_file_size(int(response.headers.get("Content-Length", 0)), self._settings)
        body = bytearray()
        for chunk in _inflated(self._raw(response), response.headers.get("Content-Encoding", "")):
            body += chunk
            check_file_size(len(body), self._settings)
            if document and not _may_be_json(bytes(body[:64])):
                return b""
            if document and len(body) > _DOCUMENT_MB * 2**20:
                raise BadInputError(f"the document is larger than {_DOCUMENT_MB} MB")
        return bytes(body)

    def _raw(self, response: httpx.Response) -> Iterator[bytes]:
        for chunk in response.iter_raw():
            check_file_size(response.num_bytes_downloaded, self._settings)
            # A large file earns time as it arrives; a drip does not.
            self._deadline.at += len(chunk) / _SLOWEST_BYTES_A_SECOND
            yield chunk


def _may_be_json(start: bytes) -> bool:
    return start.lstrip(codecs.BOM_UTF8 + b" \t\r\n")[:1] in (b"", b"{")


def _inflated(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Expand a megabyte at a time, where httpx would expand each chunk without limit."""
    if encoding.lower() not in ("gzip", "x-gzip", "deflate"):
        yield from chunks
        return
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        for chunk in chunks:
            while chunk and not inflater.eof:
                yield inflater.decompress(chunk, 2**20)
                chunk = inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise BadInputError(f"the compressed answer is damaged ({error})") from error
    if not inflater.eof:
        raise BadInputError("the compressed answer is cut short")
