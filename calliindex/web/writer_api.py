"""Writers and hands over HTTP. Only naming a hand stores anything."""

from functools import partial
from typing import Annotated

from fastapi import Form, UploadFile

from calliindex import api
from calliindex.services.intake.uploads import file_name
from calliindex.services.queries import hands
from calliindex.services.queries.samples import Enrolment, read_enrolment
from calliindex.sources.labelling import tidy_name
from calliindex.vocabulary import Layout, WriterMethod
from calliindex.web.dependencies import (
    Jobs,
    LayoutField,
    Library,
    Listing,
    Recognising,
    Text,
    Top,
    api_router,
    read_upload,
    read_uploads,
)
from calliindex.web.schemas import EditList, RegionList, WriterResult
from calliindex.writer.answers import Comparison, Verification

router = api_router("writers")

Name = Annotated[str, Form()]


@router.post("/query/writer")
def query_writer(
    context: Library,
    _: Recognising,
    file: list[UploadFile],
    characters: Text = None,
    case: Text = None,
    method: Annotated[WriterMethod, Form()] = WriterMethod.AUTO,
    min_votes: Top = 1,
    top: Top = 10,
    layout: LayoutField = Layout.AUTO,
) -> WriterResult:
    """Ask which enrolled writer, if any, wrote all these images."""
    images = read_uploads(file)
    answer = api.Library(context).writer(
        *images, characters=characters, method=method, min_votes=min_votes, top=top, layout=layout
    )
    return WriterResult(**vars(answer), case=case and tidy_name(case))


@router.post("/writer/verify")
def verify(
    context: Library,
    _: Recognising,
    writer: Name,
    file: list[UploadFile],
    characters: Text = None,
    layout: LayoutField = Layout.AUTO,
) -> Verification:
    """Weigh whether this enrolled writer wrote all these images."""
    images = read_uploads(file)
    return api.Library(context).verify(writer, *images, characters=characters, layout=layout)


@router.post("/writer/compare")
def compare(
    context: Library,
    _: Recognising,
    first: list[UploadFile],
    second: list[UploadFile],
    layout: LayoutField = Layout.AUTO,
) -> Comparison:
    """Weigh whether one hand wrote both. Nobody need be enrolled."""
    library = api.Library(context)
    return library.compare([*read_uploads(first)], [*read_uploads(second)], layout=layout)


@router.get("/writer/enrolment")
def enrolment(context: Library, _: Listing, writer: str) -> Enrolment:
    """How much of a writer's hand is usable, and which samples are unlike the others."""
    return read_enrolment(context, writer)


@router.post("/query/hands")
def query_hands(
    context: Library,
    _: Recognising,
    file: list[UploadFile] | None = None,
    work: Text = None,
    layout: LayoutField = Layout.AUTO,
) -> RegionList:
    """Group the pages and regions of a stored work, or of these images, by hand."""
    return RegionList(hands.group_hands(hands.gather_all(context, work, _files(file), layout)))


@router.post("/writer/name-hand")
def name_hand(
    context: Library,
    jobs: Jobs,
    _: Recognising,
    writer: Name,
    hand: Annotated[int, Form(ge=1)],
    file: list[UploadFile] | None = None,
    work: Text = None,
) -> EditList:
    """Enrol one group, given the same input. Its images must be in the library already."""
    edits = hands.name_hand(context, hands.gather_all(context, work, _files(file)), hand, writer)
    jobs.wake()
    return EditList(edits)


def _files(uploads: list[UploadFile] | None) -> hands.Files:
    return [(file_name(one.filename), partial(read_upload, one)) for one in uploads or ()]
