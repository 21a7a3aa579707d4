"""A work's own page, and a writer's."""

from fastapi import APIRouter, HTTPException, Response

from calliindex.services.annotations import writers
from calliindex.services.catalogue import gallery, leaves
from calliindex.services.catalogue.facets import Facet, groups
from calliindex.services.catalogue.manifests import path_of_work
from calliindex.services.catalogue.selection import Selection
from calliindex.services.catalogue.works import read_work
from calliindex.services.queries.samples import read_enrolment
from calliindex.vocabulary import ExportFormat
from calliindex.web.dependencies import Library, Listing
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import render

router = APIRouter()

_LEAVES_SHOWN = 24


@router.get("/work")
def work(context: Library, title: Text, start: Number = 0) -> Response:
    if not (whole := read_work(context, title)):
        raise HTTPException(404, "The library has no such work.")
    every, selection = leaves.leaves_of_work(context, title), Selection(work=title)
    shown = every[start : start + _LEAVES_SHOWN]
    with context.database.read() as session:
        manifest = path_of_work(session, title)
    return render(
        "work",
        whole=whole,
        writers=groups(context, Facet.WRITER, selection),
        dates=groups(context, Facet.DATE, selection),
        fields=gallery.shared_fields(context, title),
        leaves=shown,
        cards=gallery.cards_by_hash(context, [one.image for one in shown]),
        texts=leaves.main_texts(context, shown),
        start=start,
        size=_LEAVES_SHOWN,
        total=len(every),
        manifest=manifest,
        formats=list(ExportFormat),
    )


@router.get("/writer")
def writer(context: Library, _: Listing, name: Text) -> Response:
    with context.database.read() as session:
        if not (found := writers.find(session, name)):
            raise HTTPException(404, "The library has no such writer.")
        name, other_names = found.name, writers.other_names(session, found.id)[found.id]
    selection = Selection(writer=name)
    return render(
        "writer",
        name=name,
        other_names=other_names,
        shelf=gallery.browse(context, selection),
        works=groups(context, Facet.WORK, selection),
        dates=groups(context, Facet.DATE, selection),
        enrolment=read_enrolment(context, name),
    )
