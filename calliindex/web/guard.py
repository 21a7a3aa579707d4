"""The checks that every request passes, and the headers that every response carries."""

import base64
import ipaddress
import re
import secrets

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calliindex.settings import Settings
from calliindex.web.failures import is_for_programs, refusal
from calliindex.web.iiif_origins import Viewers

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, browsers would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
}
_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_PROXY_HEADER = re.compile(
    r"via|cdn-loop|x-varnish|x-(host|scheme)|.*(forwarded|(real|client|connecting)-ip).*"
    r"|(x-original|x-envoy|cf|tailscale)-.*"
)
_NEEDS_TOKEN = (
    "Through a proxy, or under another name than localhost, this server answers only once "
    "CALLIINDEX_ACCESS_TOKEN is set."
)


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._megabytes = settings.max_upload_mb
        self._token = settings.access_token
        names = (name.strip().lower() for name in settings.allowed_hosts.split(","))
        self._hosts = _LOOPBACK_NAMES | {host_name(name) or name for name in names if name}
        self._viewers = Viewers(self._answer, settings.iiif_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        return await self._viewers(scope, receive, send_with_headers)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        answer = self._turn_away(request) or self._refuse(request) or self._app
        await answer(scope, self._limited(receive), send)

    def _turn_away(self, request: Request) -> Response | None:
        """A stranger gets no page of ours, as it might say something of the library."""
        # A site can point its own name at this address, but not the address itself at its name.
        address = (request.scope.get("server") or [""])[0]
        if host_name(request.headers.get("host", "")) not in {*self._hosts, address}:
            status, message = 400, "This host name is not in CALLIINDEX_ALLOWED_HOSTS."
        elif request.scope["path"] == "/health":
            return None
        elif self._token is None and not _is_plain_loopback(request):
            status, message = 403, _NEEDS_TOKEN
        elif not self._has_token(request):
            status, message = 401, "Give the access token, as a Bearer token or as the password."
        else:
            return None
        is_json = is_for_programs(request)
        response = (
            refusal(request, status, message) if is_json else PlainTextResponse(message, status)
        )
        if status == 401:
            response.headers["WWW-Authenticate"] = 'Basic realm="calliindex", charset="UTF-8"'
        return response

    def _has_token(self, request: Request) -> bool:
        return self._token is None or secrets.compare_digest(
            offered_token(request.headers.get("authorization", "")),
            self._token.get_secret_value().encode(errors="surrogateescape"),
        )

    def _refuse(self, request: Request) -> Response | None:
        if request.method not in ("GET", "HEAD") and _is_from_elsewhere(request):
            return refusal(request, 403, "Another site cannot send this server anything.")
        query = QueryParams(request.scope["query_string"]).multi_items()
        if "\0" in request.scope["path"] or any("\0" in name + value for name, value in query):
            return refusal(request, 400, "The address holds a NUL character.")
        length = request.headers.get("content-length", "")
        if length.isdecimal() and float(length) > self._megabytes * 2**20:
            return refusal(request, 413, self._too_large)
        return None

    def _limited(self, receive: Receive) -> Receive:
        """A chunked body declares no length, so it is counted as it comes."""
        left = self._megabytes * 2**20

        async def receive_within_limit() -> Message:
            nonlocal left
            message = await receive()
            left -= len(message.get("body", b""))
            if left < 0:
                raise HTTPException(413, self._too_large)
            return message

        return receive_within_limit

    @property
    def _too_large(self) -> str:
        return f"The upload is over {self._megabytes} MB, the limit in CALLIINDEX_MAX_UPLOAD_MB."


def host_name(header: str) -> str | None:
    """A Host header without its port and brackets, or None if it is malformed."""
    match = _HOST.fullmatch(header.lower())
    return (match[1] or match[2]) if match else None


def offered_token(authorization: str) -> bytes:
    """A Bearer token, or the password of a Basic login under any user name."""
    scheme, _, value = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""


def _is_plain_loopback(request: Request) -> bool:
    """A proxy on this machine connects from loopback too, so the request must show no trace of one.

    nginx by default rewrites Host and adds no header, which leaves only its HTTP/1.0.
    """
    name = host_name(request.headers["host"]) or ""
    try:
        is_local = name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
    is_relayed = any(map(_PROXY_HEADER.fullmatch, request.headers))
    return is_local and not is_relayed and request.scope["http_version"] != "1.0"


def _is_from_elsewhere(request: Request) -> bool:
    """Browsers send one of these headers with every write, and other programs send neither."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        return site not in ("same-origin", "none")
    host = request.headers["host"].lower()
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
