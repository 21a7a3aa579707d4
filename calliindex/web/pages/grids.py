"""Reviewing doubtful readings and styles, a grid at a time."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, ValidationError

from calliindex.errors import UsageError
from calliindex.services.annotations import grids, styles
from calliindex.services.annotations.grids import Answer, Saved
from calliindex.services.context import Context
from calliindex.vocabulary import Field
from calliindex.web.dependencies import InBulk, Jobs, Library
from calliindex.web.pages.parameters import JobId, Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()

CELLS = 24
Kind = Literal["readings", "styles"]


class _Cell(BaseModel):
    """The form has these fields for each cell, with its number after a hyphen."""

    image: Text
    characters: list[Number]
    seen: JobId
    choice: Text
    typed: Text


async def _cells(request: Request) -> list[_Cell]:
    form = await request.form()
    try:
        return [
            _Cell.model_validate(
                {name: form.get(f"{name}-{at}", "") for name in _Cell.model_fields}
                | {"characters": str(form.get(f"characters-{at}", "")).split()}
            )
            for at in range(CELLS)
            if f"image-{at}" in form
        ]
    except ValidationError as error:
        raise UsageError("That is not a grid of this page's.") from error


@router.get("/review/{kind}")
def grid(context: Library, kind: Kind, after: Number = 0, work: Text = "") -> Response:
    return _grid(context, kind, after, work)


@router.post("/review/{kind}")
def save(
    context: Library,
    jobs: Jobs,
    cells: Annotated[list[_Cell], Depends(_cells)],
    _: InBulk,
    kind: Kind,
    after: Number = 0,
    work: Text = "",
    undo: Annotated[list[Number] | None, Form(max_length=CELLS)] = None,
) -> Response:
    """A cell that was left alone says nothing."""
    answers = [
        Answer(one.image, one.characters, one.seen, value)
        for one in cells
        if (value := one.typed.strip() or one.choice)
    ]
    field = Field.TEXT if kind == "readings" else Field.STYLE
    saved = grids.undo(context, undo) if undo else grids.save(context, field, answers)
    jobs.wake()
    if undo or saved.refusals:
        onwards = after
    elif kind == "readings":
        onwards = max((id_ for one in cells for id_ in one.characters), default=after)
    else:
        onwards = after + len(cells) - len(answers)  # Those that were answered have left the list.
    return _grid(context, kind, onwards, work, saved, None if undo else after)


def _grid(
    context: Context,
    kind: Kind,
    after: int,
    work: str,
    saved: Saved | None = None,
    undo_to: int | None = None,
) -> Response:
    """`after` is a character's id among readings, and among styles how many were passed over."""
    return render(
        "grid",
        kind=kind,
        doubts=grids.doubtful_readings(context, CELLS, after, work or None)
        if kind == "readings"
        else grids.doubtful_styles(context, CELLS, after),
        styles=styles.known(context).styles,
        after=after,
        work=work,
        saved=saved,
        undo_to=undo_to,
    )
