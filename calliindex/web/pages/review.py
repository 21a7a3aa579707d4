"""Confirming and correcting styles, and the history of that."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from calliindex.services.annotations import corrections, edits, review, styles
from calliindex.services.annotations.targets import resolve_all
from calliindex.services.catalogue.entry import read_entry
from calliindex.vocabulary import Field, target_name
from calliindex.web.dependencies import Jobs, Library
from calliindex.web.pages.image import require_card
from calliindex.web.pages.parameters import JobId, Number, Sha256, Text
from calliindex.web.pages.rendering import render, see_other

router = APIRouter()

_CHANGES_SHOWN = 50
Back = Annotated[Literal["review", "history", "image"], Form()]


@router.get("/review")
def next_doubt(context: Library, skip: Number = 0, changed: Number = 0) -> Response:
    doubts = review.doubts(context, skip + 1)
    doubt = doubts[skip] if skip < len(doubts) else None
    last = corrections.list_changes(context, 1, up_to=changed)
    return render(
        "review",
        doubt=doubt,
        entry=doubt and read_entry(context, doubt.image, doubt.page),
        skip=skip,
        change=last[0] if last and last[0].id == changed else None,
        styles=styles.known(context).styles,
    )


@router.post("/images/{sha256}/style")
def correct(
    context: Library,
    jobs: Jobs,
    sha256: Sha256,
    style: Annotated[Text, Form()],
    seen: Annotated[Text, Form()] = "",
    back: Back = "image",
    skip: Annotated[Number, Form()] = 0,
    page: Annotated[Number, Form()] = 1,
    character: Annotated[list[Number] | None, Form()] = None,
    latest: Annotated[JobId | None, Form()] = None,
) -> Response:
    """`seen` is the image's label, and `latest` its last annotation, as they were shown."""
    image_id, style = require_card(context, sha256).id, styles.require(context, style)
    if character:
        targets = resolve_all(context, [target_name(None, id_) for id_ in character], by_path=False)
        change = edits.annotate(context, targets, {Field.STYLE: style}, latest).change
    else:
        change = corrections.correct_as_seen(context, image_id, seen or None, style)
    jobs.wake()
    if back == "review":
        return see_other("/review", skip=skip, changed=change)
    return see_other(f"/images/{sha256}", page=page > 1 and page)


@router.get("/history")
def history(context: Library, up_to: Number | None = None) -> Response:
    changes = corrections.list_changes(context, _CHANGES_SHOWN + 1, up_to=up_to)
    older = changes[_CHANGES_SHOWN:]
    return render("history", changes=changes[:_CHANGES_SHOWN], older=older[0].id if older else None)


@router.post("/history/{change}/undo")
def undo(
    context: Library,
    jobs: Jobs,
    change: Number,
    back: Back = "history",
    skip: Annotated[Number, Form()] = 0,
    page: Annotated[Number, Form()] = 1,
) -> Response:
    sha256 = corrections.undo(context, change)
    jobs.wake()
    if back == "review":
        return see_other("/review", skip=skip, changed=change)
    return see_other(f"/images/{sha256}", page=page) if back == "image" else see_other("/history")
