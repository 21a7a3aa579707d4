"""Letting the viewers that the operator names, and no other site, read the IIIF routes."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PREFIX = "/iiif"


class Viewers:
    """It answers a preflight itself, as that carries no token. All else goes on to `app`."""

    def __init__(self, app: ASGIApp, origins: str) -> None:
        self._app = app
        self._origins = origins.split(",") if origins else []
        self._cors = CORSMiddleware(
            app,
            allow_origins=self._origins,
            allow_methods=("GET", "HEAD"),
            allow_headers=("Authorization", "If-None-Match"),
            allow_credentials=True,
            allow_private_network=True,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (self._origins and scope["path"].startswith(f"{PREFIX}/")):
            return await self._app(scope, receive, send)
        # An <img> sends no Origin. A page can withhold its Referer, but cannot give another's.
        headers = Headers(scope=scope)
        origin = headers.get("origin") or "/".join(headers.get("referer", "").split("/")[:3])
        is_named = origin in self._origins

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                marked = MutableHeaders(scope=message)
                if is_named:
                    marked["Cross-Origin-Resource-Policy"] = "cross-origin"
                else:
                    marked.add_vary_header("Origin")
            await send(message)

        return await (self._cors if is_named else self._app)(scope, receive, send_marked)
