"""Which images a visitor has narrowed the collection to."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Subquery, exists, or_, select, union

from calliindex.services.annotations.names import work_named, writer_named
from calliindex.store.models import (
    Annotation,
    Character,
    Image,
    Label,
    Location,
    Source,
    Work,
    WriterName,
)
from calliindex.text.variants import fold, traditional
from calliindex.vocabulary import name_key

_NAMED_IN_PART = select(Annotation.image_id, Annotation.writer_id).where(
    Annotation.page_id.is_not(None),
    Annotation.writer_id.is_not(None),
    exists().where(
        Character.page_id == Annotation.page_id, Character.writer_id == Annotation.writer_id
    ),
)
"""Those who wrote a page, a colophon or some characters of an image."""


@dataclass(frozen=True)
class Selection:
    style: str | None = None
    """The label, or else the prediction."""
    writer: str | None = None
    """Of the whole image, or of any part."""
    work: str | None = None
    date: str | None = None
    source: str | None = None
    q: str | None = None
    """Part of a work's title, a writer's name, a file's path or a transcription."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        """On `Label`."""
        if self.style:
            yield Label.current_style == self.style
        if self.writer:
            hands = authorship()
            theirs = select(hands.c.image_id).where(hands.c.writer_id == writer_named(self.writer))
            yield Label.image_id.in_(theirs)
        if self.work:
            yield Label.work_id == work_named(self.work)
        if self.date:
            yield Label.date == self.date
        if self.source:
            yield _is_at(Source.root == self.source)
        if self.q:
            yield _mentions(self.q)


def authorship() -> Subquery:
    """An `image_id` and a `writer_id` for everybody who has a hand in an image."""
    whole = select(Label.image_id, Label.writer_id).where(Label.writer_id.is_not(None))
    return union(whole, _NAMED_IN_PART).subquery()


def is_title_like(words: str) -> ColumnElement[bool]:
    return Work.folded.icontains(fold(words) or words, autoescape=True)


def is_name_like(words: str) -> ColumnElement[bool]:
    return WriterName.folded.icontains(fold(words) or words, autoescape=True)


def _is_at(place: ColumnElement[bool]) -> ColumnElement[bool]:
    there = select(Image.id).join(Location, Location.sha256 == Image.sha256).join(Source)
    return Label.image_id.in_(there.where(place).correlate(None))


def _mentions(words: str) -> ColumnElement[bool]:
    folded, hands = fold(words) or words, authorship()
    spellings = dict.fromkeys((words, name_key(words), folded, traditional(folded)))
    names = select(WriterName.writer_id).where(is_name_like(words))
    return or_(
        Label.work_id.in_(select(Work.id).where(is_title_like(words)).correlate(None)),
        Label.image_id.in_(select(hands.c.image_id).where(hands.c.writer_id.in_(names))),
        _is_at(or_(*(Location.path.icontains(one, autoescape=True) for one in spellings))),
        *(Label.character.icontains(one, autoescape=True) for one in spellings),
    )
