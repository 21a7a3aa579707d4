"""What a route asks for by its parameters' types."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request, UploadFile

from calliindex.errors import BadInputError
from calliindex.jobs.background import BackgroundJobs
from calliindex.services.context import Context


async def _library(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _jobs(request: Request) -> BackgroundJobs:
    jobs: BackgroundJobs = request.app.state.jobs
    return jobs


async def _turn(request: Request) -> AsyncIterator[None]:
    # Waiting here holds no thread, so light requests go on being answered.
    async with request.app.state.turns:
        yield


Library = Annotated[Context, Depends(_library)]
Jobs = Annotated[BackgroundJobs, Depends(_jobs)]
Heavy = Annotated[None, Depends(_turn, scope="function")]
"""A route with a parameter of this type waits its turn, which bounds the memory in use."""


def read_upload(file: UploadFile) -> bytes:
    """The bytes of a picture that this process is to decode."""
    data = file.file.read()
    if not data:
        raise BadInputError("the file is empty")
    return data
