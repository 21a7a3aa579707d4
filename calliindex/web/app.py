"""The web application: pages and the JSON API over one library."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version

from fastapi import FastAPI

from calliindex.jobs.background import BackgroundJobs
from calliindex.jobs.refresher import IndexRefresher
from calliindex.services.catalogue.tiles import Tiles
from calliindex.services.context import Context
from calliindex.web import (
    annotation_api,
    dictionary_api,
    export_api,
    iiif_api,
    import_api,
    json_api,
    monitoring,
    pages,
    text_api,
    transcription_api,
    upload_api,
    writer_api,
)
from calliindex.web.failures import handle_failures
from calliindex.web.guard import Guard
from calliindex.web.lanes import Lanes


def create_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="calliindex",
        version=version("calliindex"),
        docs_url=None,
        redoc_url=None,
        lifespan=_running,
    )
    app.state.context = context
    app.state.jobs = BackgroundJobs(context)
    app.state.lanes = Lanes()
    app.state.tiles = Tiles(context)
    handle_failures(app)
    app.add_middleware(Guard, settings=context.settings)
    app.include_router(json_api.router)
    app.include_router(upload_api.router)
    app.include_router(annotation_api.router)
    app.include_router(import_api.router)
    app.include_router(transcription_api.router)
    app.include_router(writer_api.router)
    app.include_router(text_api.router)
    app.include_router(iiif_api.router)
    app.include_router(export_api.router)
    app.include_router(dictionary_api.router)
    app.include_router(monitoring.router)
    app.include_router(pages.router, include_in_schema=False)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    context: Context = app.state.context
    refresher = IndexRefresher(context)
    refresher.start()
    app.state.context = replace(context, is_refreshed=True)
    app.state.jobs.start()
    try:
        yield
    finally:
        app.state.jobs.close()
        refresher.close()
