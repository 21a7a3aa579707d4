"""Questions about a visitor's own images, or a part of a stored one. Nothing is stored."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile
from pydantic import BaseModel, Field

from calliindex.errors import UsageError, naming
from calliindex.services.catalogue import gallery, report
from calliindex.services.catalogue.tiles import find_page
from calliindex.services.context import Context
from calliindex.services.pipeline.backlog import read_backlog
from calliindex.services.queries import subject, typefaces
from calliindex.services.queries.examine import examine, writing_in
from calliindex.services.queries.subject import Subject
from calliindex.services.queries.text import DOUBTFUL_BELOW
from calliindex.sources.labelling import shown_name
from calliindex.vocabulary import UNREAD, Layout, WriterMethod
from calliindex.web.dependencies import (
    MAX_MEGAPIXELS,
    LayoutField,
    Library,
    Recognising,
    read_upload,
)
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()


class Question(BaseModel):
    page: Number = 1
    box: Text = ""
    layout: Layout = Layout.AUTO
    want: Literal["answer", "report", "comparison"] = "answer"
    against: list[UploadFile] = []


class OfFile(Question):
    image: UploadFile


class OfStored(Question):
    image: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


@router.get("/ask")
def ask() -> Response:
    return render("ask")


@router.post("/ask")
def about_a_file(context: Library, asked: Annotated[OfFile, Form()], _: Recognising) -> Response:
    ((name, data),) = _read_all([asked.image])
    its = subject.of_file(context.settings, name, data, asked.page, asked.box)
    return _answer(context, its, asked)


@router.post("/ask/part")
def about_a_stored_page(
    request: Request, context: Library, asked: Annotated[OfStored, Form()], _: Recognising
) -> Response:
    card = gallery.cards_by_hash(context, [asked.image]).get(asked.image)
    page = find_page(context, asked.image, asked.page)
    if not (card and page):
        raise HTTPException(404, "The library has no such image or page.")
    tiles, name = request.app.state.tiles, card.file_name
    its = subject.of_stored(tiles, name, card.image, asked.page, page, asked.box, MAX_MEGAPIXELS)
    return _answer(context, its, asked)


@router.post("/ask/writer")
def writer(
    context: Library,
    images: list[UploadFile],
    _: Recognising,
    characters: Annotated[Text, Form()] = "",
    method: Annotated[WriterMethod, Form()] = WriterMethod.AUTO,
    layout: LayoutField = Layout.AUTO,
) -> Response:
    text = characters.strip() or None
    found = report.report_on_writer(context, _read_all(images), text, method, layout)
    return render("report", report=found, is_linked=True)


@router.post("/ask/compare")
def compare(
    context: Library,
    first: list[UploadFile],
    second: list[UploadFile],
    _: Recognising,
    layout: LayoutField = Layout.AUTO,
) -> Response:
    sides = [_read_all(first), _read_all(second)]
    writings = (report.read_writing(context.settings, side, layout) for side in sides)
    return render("report", report=report.report_on_pair(*writings), is_linked=False)


@router.get("/ask/type/{style}/{character}.png")
def typeset(style: str, character: str) -> Response:
    if found := typefaces.faces().get(style, {}).get(character):
        return Response(found.png, 200, {"Cache-Control": "private, max-age=86400"}, "image/png")
    raise HTTPException(404, "There is no such picture.")


def upload_name(file: UploadFile) -> str:
    return shown_name(file.filename or "the image")


def _answer(context: Context, its: Subject, asked: Question) -> Response:
    if asked.want == "report":
        own = subject.own_characters(context, its)
        found = report.report_on_writing(context, writing_in(its, asked.layout), own=own)
        return render("report", report=found, is_linked=True)
    if asked.want == "comparison":
        if not asked.against:
            raise UsageError("Choose the writing to compare it with.")
        known = report.read_writing(context.settings, _read_all(asked.against), Layout.AUTO)
        found = report.report_on_pair(writing_in(its, asked.layout), known)
        return render("report", report=found, is_linked=False)
    return render(
        "answer",
        subject=its,
        is_stored=isinstance(asked, OfStored),
        layout=asked.layout,
        found=examine(context, its, asked.layout),
        backlog=read_backlog(context),
        credits=typefaces.CREDITS,
        doubtful_below=DOUBTFUL_BELOW,
        unread=UNREAD,
    )


def _read_all(images: list[UploadFile]) -> list[tuple[str, bytes]]:
    files = []
    for image in images:
        with naming(name := upload_name(image)):
            files.append((name, read_upload(image)))
    return files
