"""Annotating over HTTP. A target is character:ID, region:ID or an image's whole hash."""

from typing import Annotated

from fastapi import Form, Query

from calliindex.jobs.background import BackgroundJobs
from calliindex.services.annotations import corrections, edits
from calliindex.services.annotations.edits import Edit
from calliindex.services.annotations.targets import Target, read_box, resolve_all
from calliindex.services.catalogue.sums import list_parts
from calliindex.services.context import Context
from calliindex.services.queries import hands
from calliindex.web.dependencies import Jobs, Library, Recognising, Text, api_router
from calliindex.web.schemas import ChangeList, PartList, RegionList

router = api_router("annotations")

Several = Annotated[list[str], Form()]
Some = Annotated[list[str] | None, Form()]
PageField = Annotated[int | None, Form(ge=1)]
Seen = Annotated[
    int | None,
    Form(ge=0, lt=2**63, description="From `parts`. Refuses to override a change made since."),
]


@router.get("/images/{sha256}/parts")
def parts(context: Library, sha256: str, page: Annotated[int, Query(ge=1)] = 1) -> PartList:
    """A page, its regions and its characters."""
    (target,) = _resolve(context, [sha256], page)
    with context.database.read() as session:
        seen = edits.latest_annotation(session, target.image_id)
    return PartList(list(list_parts(context, target)), seen)


@router.get("/images/{sha256}/hands")
def hands_on_page(
    context: Library, _: Recognising, sha256: str, page: Annotated[int, Query(ge=1)] = 1
) -> RegionList:
    """Group the regions of one stored page by hand."""
    (target,) = _resolve(context, [sha256], page)
    return RegionList(hands.group_hands(hands.page_passages(context, target.image_id, page)))


@router.post("/annotations")
def annotate(
    context: Library,
    jobs: Jobs,
    target: Several,
    page: PageField = None,
    style: Text = None,
    writer: Text = None,
    text: Text = None,
    role: Text = None,
    box: Text = None,
    work: Text = None,
    date: Text = None,
    clear: Some = None,
    seen: Seen = None,
) -> Edit:
    """Label something, or move its box."""
    given = {"style": style, "writer": writer, "text": text, "role": role, "box": box}
    values = edits.values_of(clear or (), **given, work=work, date=date)
    return _done(jobs, edits.annotate(context, _resolve(context, target, page), values, seen))


@router.post("/annotations/add")
def add(
    context: Library,
    jobs: Jobs,
    target: Annotated[str, Form()],
    box: Annotated[str, Form()],
    page: PageField = 1,
    region: Annotated[bool, Form()] = False,
    style: Text = None,
    writer: Text = None,
    text: Text = None,
    role: Text = None,
) -> Edit:
    """Draw a character or a region on a page of an image."""
    values = edits.values_of(style=style, writer=writer, text=text, role=role)
    (found,) = _resolve(context, [target], page)
    return _done(jobs, edits.add(context, found, read_box(box), values, region))


@router.post("/annotations/delete")
def delete(context: Library, jobs: Jobs, target: Several, seen: Seen = None) -> Edit:
    """Delete characters or regions of one page."""
    return _done(jobs, edits.delete(context, _resolve(context, target), seen))


@router.post("/annotations/split")
def split(
    context: Library,
    jobs: Jobs,
    target: Annotated[str, Form()],
    box: Some = None,
    seen: Seen = None,
) -> Edit:
    """Split a character or a region into these boxes, or into halves."""
    (found,) = _resolve(context, [target])
    return _done(jobs, edits.split(context, found, [read_box(one) for one in box or ()], seen))


@router.post("/annotations/merge")
def merge(context: Library, jobs: Jobs, target: Several, seen: Seen = None) -> Edit:
    """Join characters or regions of one page."""
    return _done(jobs, edits.merge(context, _resolve(context, target), seen))


@router.get("/history")
def history(
    context: Library, image: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> ChangeList:
    """What people have changed, newest first."""
    image_id = _resolve(context, [image])[0].image_id if image else None
    return ChangeList(corrections.list_changes(context, limit, image_id))


@router.post("/history/{change}/undo", status_code=204)
def undo(context: Library, jobs: Jobs, change: int) -> None:
    """Take a change back, unless what it changed has changed again."""
    corrections.undo(context, change)
    jobs.wake()


def _resolve(context: Context, names: list[str], page: int | None = None) -> list[Target]:
    return resolve_all(context, names, page, by_path=False)


def _done(jobs: BackgroundJobs, edit: Edit) -> Edit:
    jobs.wake()
    return edit
