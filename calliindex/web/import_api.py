"""Importing PAGE XML and ALTO over HTTP."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, UploadFile

from calliindex.interchange.safe_xml import MAX_BYTES
from calliindex.services.annotations.imported_page import Imported
from calliindex.services.annotations.importing import import_uploads
from calliindex.services.intake.uploads import file_name
from calliindex.web.annotation_api import PageField
from calliindex.web.dependencies import InBulk, Jobs, Library, Text, api_router

router = api_router("annotations")


@dataclass
class ImportList:
    pages: list[Imported]


@router.post("/annotations/import")
def import_(
    context: Library,
    jobs: Jobs,
    _: InBulk,
    file: list[UploadFile],
    image: Text = None,
    page: PageField = None,
    checked: Annotated[bool, Form()] = False,
) -> ImportList:
    """Take boxes, text and labels from PAGE XML or ALTO. `image` is a whole hash."""
    files = [(file_name(one.filename), one.file.read(MAX_BYTES + 1)) for one in file]
    pages = list(import_uploads(context, files, image, page, checked))
    jobs.wake()
    return ImportList(pages)
