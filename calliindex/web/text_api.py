"""Reading over HTTP."""

from dataclasses import dataclass

from fastapi import UploadFile

from calliindex.errors import naming
from calliindex.services.intake.uploads import file_name
from calliindex.services.queries.text import TextAnswer, read_file_text
from calliindex.vocabulary import Layout
from calliindex.web.dependencies import LayoutField, Library, Recognising, api_router, read_upload

router = api_router("text")


@dataclass(frozen=True)
class TextResult(TextAnswer):
    path: str


@router.post("/query/text")
def query_text(
    context: Library, _: Recognising, file: UploadFile, layout: LayoutField = Layout.AUTO
) -> TextResult:
    """Read a character or a page. Nothing is stored."""
    with naming(path := file_name(file.filename)):
        answer = read_file_text(context, read_upload(file), layout)
    return TextResult(**vars(answer), path=path)
