"""What the search box finds besides images: works, writers, and places in the writing."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import exists, select

from calliindex.errors import UsageError
from calliindex.services.catalogue.selection import Selection, is_name_like, is_title_like
from calliindex.services.context import Context
from calliindex.services.queries.dictionary.hits import CharacterHit
from calliindex.services.queries.dictionary.instances import named_filters
from calliindex.services.queries.dictionary.search import find_text
from calliindex.store.models import Character, Label, Work, Writer, WriterName

_NAMES, _HITS = 8, 12


@dataclass(frozen=True)
class Found:
    works: list[str]
    writers: list[str]
    hits: list[CharacterHit]


def find(context: Context, words: str, within: Selection) -> Found:
    titles = select(Work.title).where(
        is_title_like(words), exists().where(Label.work_id == Work.id)
    )
    names = select(Writer.name).join(WriterName).where(is_name_like(words)).distinct()
    names = names.where(exists().where(Character.writer_id == Writer.id))
    with context.database.read() as session:
        works = session.scalars(titles.order_by(Work.title).limit(_NAMES)).all()
        writers = session.scalars(names.order_by(Writer.name).limit(_NAMES)).all()
    hits = []
    if not (within.date or within.source):  # The dictionary is not divided by these.
        with suppress(UsageError):  # Not every title is a phrase.
            filters = named_filters(context, within.style, within.writer, within.work)
            hits = find_text(context, words, filters, _HITS)
    return Found(list(works), list(writers), hits)
