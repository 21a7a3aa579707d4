"""A page's regions and characters as they now stand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.containers import Box, parse_box
from calliindex.services.annotations.page_rows import PageRows, load_pages
from calliindex.services.annotations.targets import Target
from calliindex.services.context import Context
from calliindex.store.models import Annotation, Character, Page, Prediction, Task, Writer
from calliindex.vocabulary import METADATA, Field, target_name


@dataclass(frozen=True)
class Part:
    """A page, a region or a character."""

    target: str
    """What to call it in an annotation: "page", region:ID or character:ID."""
    page: int
    box: Box
    role: str | None
    text: str | None
    style: str | None
    writer: str | None
    """A character has those of the narrowest label that covers it. The others have their own."""
    metadata: dict[str, str]
    is_drawn: bool = False
    """Whether a person gave it this box."""
    region: int | None = None
    line: int | None = None
    predicted: str | None = None
    confidence: float | None = None


def list_parts(context: Context, target: Target) -> Iterator[Part]:
    """Each page of the target, then its regions, then its characters in reading order."""
    with context.database.read() as session:
        pages = select(Page.id).filter_by(image_id=target.image_id).order_by(Page.number)
        for page_id in [target.page_id] if target.page_id else session.scalars(pages).all():
            for (rows,) in load_pages(session, [page_id]):
                yield from page_parts(session, rows)


def page_parts(session: Session, rows: PageRows) -> Iterator[Part]:
    page = rows.page

    @cache  # The session keeps no row that nothing refers to, so it would ask for each character.
    def name(writer_id: int | None) -> str | None:
        return session.get_one(Writer, writer_id).name if writer_id else None

    def as_said(target: str, box: Box, role: str | None, said: dict[str, Annotation]) -> Part:
        text, style, writer = (
            said.get(f, Annotation()) for f in (Field.TEXT, Field.STYLE, Field.WRITER)
        )
        labels = (text.value, style.value, name(writer.writer_id))
        return Part(target, page.number, box, role, *labels, _metadata(said), Field.BOX in said)

    yield as_said("page", (0, 0, page.width, page.height), None, rows.said_of(page))
    for region in sorted(rows.regions, key=lambda one: (not one.found_box, one.position, one.id)):
        if region.box:
            target = target_name(region.id, None)
            yield as_said(target, parse_box(region.box), region.role, rows.said_of(region))
    predicted = (
        select(Prediction.character_id, Prediction.value, Prediction.confidence)
        .filter_by(task=Task.STYLE.value)
        .join(Character)
        .filter_by(page_id=page.id)
    )
    predictions = {id_: (style, chance) for id_, style, chance in session.execute(predicted)}
    for one in (one for one in rows.characters if one.is_present):
        said, (style, confidence) = rows.said_of(one), predictions.get(one.id, (None, None))
        yield Part(
            target_name(None, one.id),
            page.number,
            one.box,
            one.role,
            text=one.text,
            style=one.style,
            writer=name(one.writer_id),
            metadata=_metadata(said),
            is_drawn=Field.BOX in said,
            region=one.region_id,
            line=one.line_id,
            predicted=style,
            confidence=confidence,
        )


def _metadata(said: dict[str, Annotation]) -> dict[str, str]:
    return {
        key.removeprefix(METADATA): one.value
        for key, one in said.items()
        if key.startswith(METADATA) and one.value
    }
