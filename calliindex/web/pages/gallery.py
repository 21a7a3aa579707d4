"""The collection: images by style, work, writer and source."""

from dataclasses import asdict

from fastapi import APIRouter, Response

from calliindex.services.annotations import styles
from calliindex.services.catalogue import gallery as catalogue
from calliindex.services.catalogue.gallery import PAGE_SIZE, Grouping, Selection
from calliindex.services.catalogue.works import read_work
from calliindex.sources.labelling import tidy_name
from calliindex.web.dependencies import Library
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()


@router.get("/")
def gallery(
    context: Library,
    style: Text = "",
    writer: Text = "",
    work: Text = "",
    source: Text = "",
    q: Text = "",
    after: Number = 0,
) -> Response:
    selection = Selection(
        style=styles.require(context, style) if style else None,
        writer=writer or None,
        work=work or None,
        source=source or None,
        q=tidy_name(q) if q.strip() else None,
    )
    shelf = catalogue.browse(context, selection, after)
    return render(
        "gallery",
        shelf=shelf,
        chosen=asdict(selection),
        fields=catalogue.shared_fields(context, work) if work else {},
        whole=read_work(context, work) if work else None,
    )


@router.get("/by/{grouping}")
def index(context: Library, grouping: Grouping, start: Number = 0) -> Response:
    groups = catalogue.groups(context, grouping)
    shown = groups[start : start + PAGE_SIZE]
    covers = {card.id: card for card in catalogue.cards(context, [one.cover for one in shown])}
    return render(
        "groups",
        grouping=grouping.value,
        groups=[(one, covers[one.cover]) for one in shown if one.cover in covers],
        start=start,
        size=PAGE_SIZE,
        total=len(groups),
    )
