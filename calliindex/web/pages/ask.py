"""Questions about a visitor's own images. Nothing of them is stored."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from calliindex.errors import BadInputError, EmptyLibraryError
from calliindex.imaging.preview import make_preview
from calliindex.services.catalogue.entry import Likeness, alike
from calliindex.services.catalogue.report import report_on_pair, report_on_writer
from calliindex.services.pipeline.backlog import read_backlog
from calliindex.services.pipeline.encode import hand_of
from calliindex.services.pipeline.find import read_pages
from calliindex.services.queries import explain
from calliindex.services.queries.recogniser import Recogniser
from calliindex.services.queries.similar import Filters
from calliindex.sources.labelling import shown_name
from calliindex.vocabulary import NO_WRITING, Layout, Level, WriterMethod
from calliindex.web.dependencies import Library, Recognising, read_upload
from calliindex.web.pages.parameters import Text
from calliindex.web.pages.rendering import render

router = APIRouter()

_PAGES_SHOWN = 3
_ALIKE_SHOWN = 12


@router.get("/ask")
def ask() -> Response:
    return render("ask")


@router.post("/ask")
def style(
    context: Library,
    image: UploadFile,
    _: Recognising,
    layout: Annotated[Layout, Form()] = Layout.AUTO,
) -> Response:
    recogniser = Recogniser.load(context)
    with _naming(image) as name:
        data = read_upload(image)
        pages = recogniser.describe(data, layout)
        hand = hand_of(pages)
        if hand is None:
            raise BadInputError(NO_WRITING)
    answer = recogniser.answer_pages(pages)
    level = Level.PAGE if any(page.is_cut for page in pages) else Level.CHARACTER
    found: list[Likeness] = []
    with suppress(EmptyLibraryError):  # The encoder names a style without any library.
        found = alike(context, hand, level, _ALIKE_SHOWN, Filters())
    previews = map(make_preview, islice(read_pages(data, context.settings), _PAGES_SHOWN))
    return render(
        "answer",
        name=name,
        answer=answer,
        pages=list(zip(pages, previews, strict=False)),
        evidence=explain.evidence(context, recogniser, data, answer, layout),
        found=found,
        backlog=read_backlog(context),
    )


@router.post("/ask/writer")
def writer(
    context: Library,
    images: list[UploadFile],
    _: Recognising,
    characters: Annotated[Text, Form()] = "",
    method: Annotated[WriterMethod, Form()] = WriterMethod.AUTO,
    layout: Annotated[Layout, Form()] = Layout.AUTO,
) -> Response:
    text = characters.strip() or None
    report = report_on_writer(context, _read_all(images), text, method, layout)
    return render("report", report=report, is_linked=True)


@router.post("/ask/compare")
def compare(
    context: Library,
    first: list[UploadFile],
    second: list[UploadFile],
    _: Recognising,
    layout: Annotated[Layout, Form()] = Layout.AUTO,
) -> Response:
    report = report_on_pair(context.settings, _read_all(first), _read_all(second), layout)
    return render("report", report=report, is_linked=False)


def _read_all(images: list[UploadFile]) -> list[tuple[str, bytes]]:
    files = []
    for image in images:
        with _naming(image) as name:
            files.append((name, read_upload(image)))
    return files


@contextmanager
def _naming(file: UploadFile) -> Iterator[str]:
    name = shown_name(file.filename or "the image")
    try:
        yield name
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from error
