"""What a route asks for by its parameters' types."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, UploadFile
from fastapi.security import HTTPBearer

from calliindex.errors import BadInputError, naming, within_memory
from calliindex.imaging.decode import decode_pages
from calliindex.jobs.background import BackgroundJobs
from calliindex.services.context import Context
from calliindex.services.intake.uploads import file_name
from calliindex.vocabulary import Layout
from calliindex.web.schemas import Problem

# A few kilobytes can declare a picture of gigabytes. The hungriest decoder takes 19 bytes a pixel.
MAX_MEGAPIXELS = 40
MAX_QUESTION_PAGES = 20


async def _library(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _jobs(request: Request) -> BackgroundJobs:
    jobs: BackgroundJobs = request.app.state.jobs
    return jobs


def _in_lane(name: str) -> Any:
    async def turn(request: Request) -> AsyncIterator[None]:
        async with getattr(request.app.state.lanes, name).turn(request):
            yield

    return Depends(turn, scope="function")


Library = Annotated[Context, Depends(_library)]
Jobs = Annotated[BackgroundJobs, Depends(_jobs)]
# A route with a parameter of one of these types waits its turn in that lane. See `Lanes`.
Recognising = Annotated[None, _in_lane("recognition")]
InBulk = Annotated[None, _in_lane("bulk")]
Listing = Annotated[None, _in_lane("listing")]
Picturing = Annotated[None, _in_lane("pictures")]
Tiling = Annotated[None, _in_lane("tiles")]

Text = Annotated[str | None, Form()]
Top = Annotated[int, Form(ge=1, le=1000)]
LayoutField = Annotated[Layout, Form()]


def api_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/api",
        tags=[tag],
        # This only puts the token in the schema: `Guard` is what checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
    )


@within_memory()
def read_upload(file: UploadFile, max_pages: int = MAX_QUESTION_PAGES) -> bytes:
    """The bytes of a picture that decodes within the server's limits. Call it in a lane."""
    data = file.file.read()
    try:
        next(decode_pages(data, MAX_MEGAPIXELS, max_pages))  # This checks every page's header.
    except BadInputError as error:
        cause, is_limit, _ = str(error).partition("; raise ")
        advice = "; reduce it, or use the command line" if is_limit else ""
        raise BadInputError(cause + advice) from error
    return data


def read_uploads(files: list[UploadFile]) -> list[bytes]:
    images = []
    for one in files:
        with naming(file_name(one.filename)):
            images.append(read_upload(one))
    return images
