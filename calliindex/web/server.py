"""Listening, and running the application."""

import errno
import ipaddress
import socket

import uvicorn

from calliindex.errors import CalliindexError, UsageError
from calliindex.services.context import Context
from calliindex.settings import Settings
from calliindex.threads import limit_threads
from calliindex.web.app import create_app

_GRACE_SECONDS = 10


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise UsageError("Give --host as an IP address, such as 127.0.0.1.") from None
    if not address.is_loopback and settings.access_token is None:
        raise UsageError(f"Others could reach {host}; set CALLIINDEX_ACCESS_TOKEN to serve there.")
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CalliindexError(f"Port {port} is in use; choose another with --port.") from None
        raise CalliindexError(f"Cannot listen there: {error.strerror}.") from None
    # asyncio does this only for sockets that it made. Without it an answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def make_server(context: Context) -> uvicorn.Server:
    """Raises now if the broker does not answer."""
    limit_threads()
    app = create_app(context)
    app.state.jobs.check()
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)
