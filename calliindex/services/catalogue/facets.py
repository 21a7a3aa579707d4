"""Counting a selection's images by writer, work, date and source."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from calliindex.services.catalogue.cache import remembered
from calliindex.services.catalogue.selection import Selection, authorship
from calliindex.services.context import Context
from calliindex.store.models import Image, Label, Location, Source, Work, Writer


class Facet(StrEnum):
    WRITER = "writer"
    WORK = "work"
    DATE = "date"
    SOURCE = "source"


@dataclass(frozen=True)
class Group:
    name: str
    images: int
    cover: int
    """The id of its first image."""


def groups(context: Context, facet: Facet, within: Selection) -> list[Group]:
    """The largest first."""
    return remembered(context.database, (facet, within), partial(_groups, facet, within))


def _groups(facet: Facet, within: Selection, session: Session) -> list[Group]:
    names: dict[Facet, Any] = {
        Facet.WRITER: Writer.name,
        Facet.WORK: Work.title,
        Facet.DATE: Label.date,
        Facet.SOURCE: Source.root,
    }
    name = names[facet]
    query = select(name, func.count(Label.image_id.distinct()), func.min(Label.image_id))
    query = query.select_from(Label).where(name.is_not(None), *within.conditions())
    if facet == Facet.WRITER:
        hands = authorship()
        query = query.join(hands, hands.c.image_id == Label.image_id)
        query = query.join(Writer, Writer.id == hands.c.writer_id)
    elif facet == Facet.WORK:
        query = query.join(Work)
    elif facet == Facet.SOURCE:
        query = query.join(Image).join(Location, Location.sha256 == Image.sha256).join(Source)
    found = [Group(*row) for row in session.execute(query.group_by(name))]
    return sorted(found, key=lambda group: (-group.images, group.name))
