"""What a search of the dictionary answers with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Any, Literal

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from calliindex.containers import Box, around
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, Work, Writer
from calliindex.store.models.pages import TRANSCRIBED
from calliindex.store.sql import chunked
from calliindex.vocabulary import UNREAD

_AT_ONCE = 500


@dataclass(frozen=True)
class Match:
    doubt: float
    """The greatest of its characters'."""
    ids: tuple[int, ...]
    misread: int = 0
    likeness: float | None = None


@dataclass(frozen=True)
class HitCharacter:
    id: int
    image: str
    page: int
    box: Box
    text: str


@dataclass(frozen=True)
class CharacterHit:
    """A character, or a phrase under its first character's id, image and page."""

    id: int
    image: str
    path: str | None
    page: int
    box: Box
    """Around as much of a phrase as is on that page."""
    text: str
    """As it was typed or read there, which may be another form of what was asked for."""
    origin: Literal["transcribed", "read"]
    confidence: float
    style: str | None
    writer: str | None
    work: str | None
    role: str
    misread: int
    """How many of a phrase's characters were read as something else, or not at all."""
    likeness: float | None
    """The cosine of its shape and the picture's, if a picture was given."""
    characters: list[HitCharacter]


def prevailing(values: Iterable[str | None]) -> str | None:
    return mode([one for one in values if one] or [None])


def hits_of(session: Session, matches: Sequence[Match]) -> Iterator[CharacterHit]:
    query = (
        select(Character, Image.sha256, FIRST_PATH.label("path"), Writer.name, Work.title)
        .select_from(Character)
        .join(Image, Image.id == Character.image_id)
        .outerjoin(Writer, Writer.id == Character.writer_id)
        .outerjoin(Work, Work.id == Character.work_id)
    )
    for some in chunked(matches, _AT_ONCE):
        rows = {
            row.Character.id: row
            for ids in chunked([id_ for match in some for id_ in match.ids])
            for row in session.execute(query.where(Character.id.in_(ids)))
        }
        yield from (_hit(match, [rows[id_] for id_ in match.ids]) for match in some)


def hits_from(session: Session, query: Select[Any, int, int]) -> list[CharacterHit]:
    """`query` selects as `instances` does."""
    rows = session.execute(query)
    matches = [Match(1.0 if doubt is None else doubt, (id_,)) for doubt, id_, _ in rows]
    return list(hits_of(session, matches))


def _hit(match: Match, rows: Sequence[Any]) -> CharacterHit:
    first, stored = rows[0], [row.Character for row in rows]
    characters = [
        HitCharacter(one.id, row.sha256, one.page, one.box, one.text or one.reading or UNREAD)
        for row, one in zip(rows, stored, strict=True)
    ]
    return CharacterHit(
        id=stored[0].id,
        image=first.sha256,
        path=first.path,
        page=stored[0].page,
        box=around(one.box for one in stored if one.page_id == stored[0].page_id),
        text="".join(one.text for one in characters),
        origin="transcribed" if match.doubt == TRANSCRIBED else "read",
        confidence=round(min(1.0, 1 - match.doubt), 4),
        style=prevailing(one.current_style for one in stored),
        writer=prevailing(row.name for row in rows),
        work=first.title,
        role=stored[0].role,
        misread=match.misread,
        likeness=match.likeness,
        characters=characters,
    )
