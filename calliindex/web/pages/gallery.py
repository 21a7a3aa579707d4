"""The collection, narrowed by facets and by the search box."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from calliindex.services.annotations import styles
from calliindex.services.catalogue import gallery as catalogue
from calliindex.services.catalogue.facets import Facet, Group, groups
from calliindex.services.catalogue.finding import find
from calliindex.services.catalogue.gallery import PAGE_SIZE
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import Context
from calliindex.sources.labelling import tidy_name
from calliindex.web.dependencies import Library, Listing
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()

COUNTED_AT_ONCE = 500
"""The facets of more images than this are fetched afterwards, so that the page need not wait."""


def _selection(
    context: Library,
    style: Text = "",
    writer: Text = "",
    work: Text = "",
    date: Text = "",
    source: Text = "",
    q: Text = "",
) -> Selection:
    return Selection(
        style=styles.require(context, style) if style else None,
        writer=writer or None,
        work=work or None,
        date=date or None,
        source=source or None,
        q=tidy_name(q) if q.strip() else None,
    )


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/")
def gallery(context: Library, selection: Selected, after: Number = 0) -> Response:
    shelf = catalogue.browse(context, selection, after)
    return render(
        "gallery",
        shelf=shelf,
        chosen=asdict(selection),
        facets=_facets(context, selection) if shelf.total <= COUNTED_AT_ONCE else None,
        found=find(context, selection.q, selection) if selection.q and not after else None,
        fields=catalogue.shared_fields(context, selection.work) if selection.work else {},
    )


@router.get("/facets")
def facets(context: Library, _: Listing, selection: Selected) -> Response:
    return render("narrow", chosen=asdict(selection), facets=_facets(context, selection))


@router.get("/by/{facet}")
def index(context: Library, facet: Facet, selection: Selected, start: Number = 0) -> Response:
    every = groups(context, facet, selection)
    shown = every[start : start + PAGE_SIZE]
    covers = {card.id: card for card in catalogue.cards(context, [one.cover for one in shown])}
    return render(
        "groups",
        grouping=facet.value,
        chosen=asdict(selection),
        groups=[(one, covers[one.cover]) for one in shown if one.cover in covers],
        start=start,
        size=PAGE_SIZE,
        total=len(every),
    )


def _facets(context: Context, selection: Selection) -> dict[str, list[Group]]:
    """Those that are still open."""
    return {
        one.value: groups(context, one, selection) for one in Facet if not getattr(selection, one)
    }
