"""The library as IIIF sees it: a manifest for each work, and for each image that has none."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from calliindex.containers import Direction
from calliindex.interchange.iiif_presentation import Canvas, Glyph, Manifest, page_path
from calliindex.services.annotations.names import work_named
from calliindex.services.annotations.page_rows import firmest
from calliindex.services.catalogue.gallery import in_reading_order
from calliindex.services.pipeline.pages import IS_BOOK
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Annotation, Character, Image, Label, Page, Region, Work
from calliindex.store.sql import chunked
from calliindex.vocabulary import METADATA

_MOST_EMBEDDED = 5000
"""With more characters than this, a manifest only refers to each page's."""
_OF_THE_SOURCE = ("manifest", "canvas", "canvas label", "order")
_IS_DECODED = Page.width > 0


def listing(session: Session, is_shown_only: bool = True) -> list[tuple[str, str]]:
    """Each manifest's path and label. One none of whose pages is decoded cannot be shown."""
    labels = select(Label.work_id)
    if is_shown_only:
        labels = labels.where(exists().where(Page.image_id == Label.image_id, _IS_DECODED))
    works = select(Work.id, Work.title).where(Work.id.in_(labels)).order_by(Work.id)
    loose = (
        labels.with_only_columns(Image.sha256, FIRST_PATH)
        .join_from(Image, Label)
        .where(Label.work_id.is_(None))
        .order_by(Image.id)
    )
    return [(work_path(id_), title) for id_, title in session.execute(works)] + [
        (f"images/{sha256}", _name(sha256, path)) for sha256, path in session.execute(loose)
    ]


def work_path(work_id: int) -> str:
    return f"works/{work_id}"


def path_of_work(session: Session, title: str) -> str:
    return work_path(session.execute(select(work_named(title))).scalar_one())


def read_manifest(session: Session, path: str, undecoded: bool = False) -> Manifest | None:
    """By a path such as `listing` gives. Pages not yet decoded are there only if asked for."""
    kind, _, key = path.partition("/")
    if kind == "works":
        title = session.scalar(select(Work.title).filter_by(id=int(key)))
        ids = in_reading_order(session, title).tolist() if title else []
    else:
        row = session.execute(select(Image.id, FIRST_PATH).where(Image.sha256 == key)).first()
        title, ids = (_name(key, row[1]), [row[0]]) if row else (None, [])
    canvases = [
        canvas
        for some in chunked(ids)
        for canvas in _canvases(session, some, title)
        if undecoded or canvas.size[0]
    ]
    if not (title and canvases):
        return None
    return Manifest(path, title, canvases, _is_right_to_left(session, ids))


def _canvases(session: Session, image_ids: Sequence[int], title: str | None) -> Iterator[Canvas]:
    images = select(Label, Image.sha256, FIRST_PATH, IS_BOOK).join_from(Image, Label)
    known = {row[0].image_id: row for row in session.execute(images.where(Image.id.in_(image_ids)))}
    present = select(func.count()).where(Character.page_id == Page.id, Character.is_present)
    pages = select(Page.id, Page.image_id, Page.number, Page.width, Page.height)
    pages_counted = pages.add_columns(present.scalar_subquery())
    rows = session.execute(pages_counted.where(Page.image_id.in_(known))).all()
    places = {id_: place for place, id_ in enumerate(image_ids)}
    of_pages = _page_fields(session, image_ids)
    for id_, image_id, number, width, height, characters in sorted(
        rows, key=lambda row: (places[row.image_id], row.number)
    ):
        label, sha256, path, is_book = known[image_id]
        name = label.fields.get("canvas label") or _name(sha256, path)
        said = {"Writer": label.writer, "Style": label.style, **label.fields, **of_pages[id_]}
        fields = {
            heading: value
            for heading, value in said.items()
            if value and heading not in _OF_THE_SOURCE and (heading, value) != ("title", title)
        }
        name = f"{name}, page {number}" if is_book else name
        yield Canvas(id_, page_path(sha256, number), name, (width, height), fields, characters)


def _page_fields(session: Session, image_ids: Sequence[int]) -> Mapping[int, dict[str, str | None]]:
    """What is said of single pages of a book, which may have rights of their own."""
    live = select(Annotation).where(
        Annotation.image_id.in_(image_ids),
        Annotation.page_id.is_not(None),
        Annotation.region_id.is_(None),
        Annotation.character_id.is_(None),
        Annotation.ending.is_(None),
        Annotation.field.startswith(METADATA),
    )
    by_page = defaultdict(list)
    for one in session.scalars(live.order_by(Annotation.id)):
        by_page[one.page_id or 0].append(one)
    fields: dict[int, dict[str, str | None]] = defaultdict(dict)
    for id_, said in by_page.items():
        fields[id_] = {key.removeprefix(METADATA): one.value for key, one in firmest(said).items()}
    return fields


def _name(sha256: str, path: str | None) -> str:
    return PurePosixPath(path or "").name or sha256[:12]


def _is_right_to_left(session: Session, image_ids: Sequence[int]) -> bool:
    """By most of the main text."""
    counts: Counter[str] = Counter()
    main = select(Region.direction, func.count()).join(Character, Character.region_id == Region.id)
    for some in chunked(image_ids):
        theirs = main.where(Character.image_id.in_(some), Character.is_main)
        counts.update(dict(session.execute(theirs.group_by(Region.direction)).all()))
    return 2 * counts[Direction.ROWS] < counts.total()


def glyphs(session: Session, pages: Mapping[int, str]) -> Iterator[Glyph]:
    """In reading order. `pages` gives the path of each page, by id and in order."""
    columns = select(
        *(Character.page_id, Character.position, Character.id),
        *(Character.x, Character.y, Character.width, Character.height),
        *(Character.role, Character.region_id),
        *(Character.text, Character.reading, Character.reading_confidence),
    )
    places = {id_: place for place, id_ in enumerate(pages)}
    for some in chunked(list(pages)):
        rows = session.execute(columns.where(Character.page_id.in_(some), Character.is_present))
        for row in sorted(rows, key=lambda row: (places[row.page_id], row.position, row.id)):
            box, page = (row.x, row.y, row.width, row.height), pages[row.page_id]
            said = row.text, row.reading, row.reading_confidence
            yield Glyph(row.id, page, box, row.role, row.region_id, *said)


def manifest_glyphs(session: Session, manifest: Manifest) -> Iterator[Glyph]:
    return glyphs(session, {canvas.page_id: canvas.path for canvas in manifest.canvases})


def embedded_glyphs(session: Session, manifest: Manifest) -> list[Glyph]:
    is_short = sum(canvas.characters for canvas in manifest.canvases) <= _MOST_EMBEDDED
    return list(manifest_glyphs(session, manifest)) if is_short else []
