"""`calliindex serve`."""

import signal
import sys
from typing import Annotated

import typer

from calliindex.cli.output import say


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="An IP address. Beyond loopback it needs an access token.")
    ] = "127.0.0.1",
) -> None:
    """Show the library in a browser, and answer the JSON API."""
    from calliindex.jobs.logs import log_as_json
    from calliindex.services.context import open_context
    from calliindex.settings import load_settings
    from calliindex.web.server import listen, make_server, url_of

    settings = load_settings()
    with listen(host, port, settings) as listener, open_context(settings) as context:
        server = make_server(context)
        log_as_json()
        say(f"Serving on {url_of(listener)} until Ctrl-C.")
        # uvicorn raises the signal again once it has stopped, and an orderly stop is no failure.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        server.run([listener])
