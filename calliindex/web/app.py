"""The web application: pages and the JSON API over one library."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from calliindex.jobs.background import BackgroundJobs
from calliindex.services.context import Context
from calliindex.web import pages
from calliindex.web.failures import handle_failures

_HEAVY_AT_ONCE = 2


def create_app(context: Context) -> FastAPI:
    app = FastAPI(title="calliindex", docs_url=None, redoc_url=None, lifespan=_running)
    app.state.context = context
    app.state.jobs = BackgroundJobs(context)
    app.state.turns = asyncio.Semaphore(_HEAVY_AT_ONCE)
    handle_failures(app)
    app.include_router(pages.router, include_in_schema=False)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    app.state.jobs.start()
    try:
        yield
    finally:
        app.state.jobs.close()
