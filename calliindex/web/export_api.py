"""Exports over HTTP."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Annotated

from fastapi import Form
from fastapi.responses import StreamingResponse

from calliindex.services.exports.formats import export_zip
from calliindex.vocabulary import ExportFormat
from calliindex.web.dependencies import InBulk, Library, Text, api_router

router = api_router("exports")

_ZIP = "application/zip"
_CHUNK_BYTES = 2**20


# A POST, so that another site's page cannot set off so much work.
@router.post("/export", response_class=StreamingResponse, responses={200: {"content": {_ZIP: {}}}})
def export(
    context: Library, _: InBulk, format: Annotated[ExportFormat, Form()], work: Text = None
) -> StreamingResponse:
    """The folder of `export --format` as a ZIP file. `X-Left-Out` counts what it lacks."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        exported = export_zip(context, format, file, work)
        on_failure.pop_all()
    headers = {
        "Content-Disposition": f'attachment; filename="calliindex-{format}.zip"',
        "Content-Length": str(file.tell()),
        "X-Left-Out": str(len(exported.failures)),
    }
    return StreamingResponse(_chunks(file), 200, headers, _ZIP)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
