"""A scroll's hands, and giving one a name."""

from collections.abc import Sequence
from functools import cache, partial
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from calliindex.errors import BadInputError, UsageError
from calliindex.services.queries import hands
from calliindex.services.queries.scroll import Scroll, lay_out
from calliindex.web.dependencies import Jobs, Library, Recognising, read_upload
from calliindex.web.pages.ask import upload_name
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()

_CHANGED = "Nothing was named: this hand has changed since you saw it. Look at it again."


@router.post("/ask/hands")
def see_hands(
    context: Library,
    _: Recognising,
    images: list[UploadFile] | None = None,
    work: Annotated[Text, Form()] = "",
) -> Response:
    chosen = [one for one in images or () if one.filename]  # An empty chooser sends a nameless one.
    if bool(work := work.strip()) == bool(chosen):
        raise UsageError("Give either some images or the title of a work in the collection.")
    files = [(upload_name(one), cache(partial(read_upload, one))) for one in chosen]
    gathered = list(hands.gather(context, work, files))
    failures = [f"{name}: {own}" for name, own in gathered if isinstance(own, BadInputError)]
    if len(failures) == len(gathered):
        raise BadInputError(failures[0])
    passages = [one for _, own in gathered if isinstance(own, list) for one in own]
    read = [
        data()
        for (_, data), (_, own) in zip(files, gathered, strict=False)
        if isinstance(own, list)
    ]
    return _page(lay_out(context, passages, read), work, failures)


@router.post("/ask/hands/name")
def name_hand(
    context: Library,
    jobs: Jobs,
    _: Recognising,
    work: Annotated[Text, Form()],
    hand: Annotated[Number, Form()],
    seen: Annotated[Text, Form()],
    writer: Annotated[Text, Form()],
) -> Response:
    passages = hands.work_passages(context, work)
    if not (scroll := lay_out(context, passages)).has(hand, seen):
        return _page(scroll, work, [_CHANGED], HTTPStatus.CONFLICT)
    hands.name_hand(context, passages, hand, writer)
    jobs.wake()
    return _page(lay_out(context, passages), work, named=hand)


def _page(
    scroll: Scroll, work: str, problems: Sequence[str] = (), status: int = 200, named: int = 0
) -> Response:
    return render("hands", status, scroll=scroll, work=work, problems=problems, named=named)
