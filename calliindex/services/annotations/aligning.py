"""Fitting a transcription to stored characters, and saying where the two disagree."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from calliindex.services.pipeline.models import embedding_version
from calliindex.store import features
from calliindex.store.models import Character, Page
from calliindex.transcription import counts_differ, miscount, quoted, split_characters
from calliindex.vocabulary import STYLES, UNREAD

if TYPE_CHECKING:
    from calliindex.text.alignment import Difference
    from calliindex.text.guesses import Guesses

_DISTRUST = 0.9
_LEGIBLE = 0.5
_LISTED = 3


class Kind(StrEnum):
    LOST = "lost"
    EXTRA = "extra"
    CHANGED = "changed"
    UNSURE = "unsure"
    OVERRULED = "overruled"


_WORDING = {
    Kind.LOST: "{typed} has no box",
    Kind.EXTRA: "{read} is not in the text",
    Kind.CHANGED: "{typed} looks like {read}",
    Kind.UNSURE: "{typed} could not be put on {read}",
    Kind.OVERRULED: "{typed} gives way to a narrower label",
}


class Glyph(NamedTuple):
    id: int
    page: int
    text: str | None
    reading: str | None


@dataclass(frozen=True)
class Disagreement:
    kind: Kind
    page: int
    position: int
    """Among the page's characters that the text covers, from 1. Lost text belongs before it."""
    characters: list[int]
    """Their ids."""
    typed: str
    read: str

    def __str__(self) -> str:
        return _WORDING[self.kind].format(typed=quoted(self.typed), read=quoted(self.read))


@dataclass(frozen=True)
class Fit:
    places: Mapping[int, int] = field(default_factory=dict)
    """By character id, its index among the text's characters if that is sure."""
    names: Mapping[int, str | None] = field(default_factory=dict)
    disagreements: Sequence[Disagreement] = ()
    misfits: Mapping[int, str] = field(default_factory=dict)
    """By page number."""


def stored_glyphs(session: Session, *which: ColumnElement[bool]) -> list[Glyph]:
    """Of one image, in reading order."""
    query = select(Character.id, Character.page, Character.text, Character.reading).where(*which)
    rows = session.execute(query.order_by(Character.page, Character.position, Character.id))
    return [Glyph(*row) for row in rows]


def first_misfits(session: Session, image_ids: Collection[int]) -> dict[int, str]:
    """By image, the first page's on which a text disagrees with the writing."""
    query = select(Page.image_id, Page.number, Page.misfit).where(Page.image_id.in_(image_ids))
    rows = session.execute(query.where(Page.misfit.is_not(None)).order_by(Page.number.desc()))
    return {id_: f"on page {number}, {misfit}" for id_, number, misfit in rows}


def fit(session: Session, text: str | None, glyphs: Sequence[Glyph], first_page: int = 1) -> Fit:
    """Text that has no glyphs at all is reported on `first_page`."""
    if not text or not (characters := split_characters(text)):
        return Fit()
    if len(characters) == len(glyphs) == 1:  # A label on one character is taken as given.
        return Fit({glyphs[0].id: 0}, {glyphs[0].id: characters[0]})
    from calliindex.text.alignment import align

    stored = features.read(session, embedding_version(), [one.id for one in glyphs])
    guesses = trusted_guesses([stored.get(one.id) for one in glyphs])
    found = align(characters, guesses)
    places = {one.id: at for one, at in zip(glyphs, found.places, strict=True) if at is not None}
    pages = [one.page for one in glyphs] or [first_page]
    starts = {page: row for row, page in reversed(list(enumerate(pages)))}
    disagreements = []
    for one in found.differences:
        typed = "".join(characters[at] or "?" for at in one.typed)
        for page, rows in _by_page(one.glyphs, pages):
            position = rows.start - starts[page] + 1
            ids, read = [glyphs[at].id for at in rows], _read(guesses, rows)
            disagreements.append(Disagreement(_kind(one), page, position, ids, typed, read))
            typed = typed and "…"  # A book's text is not repeated for each of its pages.
    if places:
        is_miscounted = len(starts) == 1 and len(characters) != len(glyphs)
        heading = counts_differ(text, len(glyphs)) if is_miscounted else "text and page disagree"
        misfits = _misfits(disagreements, heading)
    elif len(characters) == len(glyphs):
        misfits = {pages[0]: f"{quoted(text)} is not what is written there"}
    else:
        misfits = {pages[0]: miscount(text, len(glyphs))}
    return Fit(places, {id_: characters[at] for id_, at in places.items()}, disagreements, misfits)


def trusted_guesses(rows: Sequence[bytes | None]) -> "Guesses":
    """From the encoder's rows. A glyph that has none says nothing.

    The reader is often sure and wrong about seal script and pens, so there a guess that misses
    counts for little, while one that hits still counts.
    """
    import numpy as np

    from calliindex.services.pipeline.outputs import ENCODING, encoding_from, guesses_from

    filled = [row or bytes(ENCODING.itemsize) for row in rows]
    guesses, encoding = guesses_from(filled), encoding_from(filled)
    seal = np.exp(encoding.log_probabilities[:, STYLES.index("seal")])
    doubt = np.maximum.reduce([seal, guesses.penned, 1 - encoding.writing])
    return replace(guesses, chances=guesses.chances * (1 - _DISTRUST * doubt[:, None]))


def _kind(one: "Difference") -> Kind:
    if one.is_placed:
        return Kind.CHANGED
    return Kind.LOST if not one.glyphs else Kind.UNSURE if one.typed else Kind.EXTRA


def _by_page(rows: range, pages: Sequence[int]) -> Iterator[tuple[int, range]]:
    if not rows:
        yield pages[min(rows.start, len(pages) - 1)], rows
    for page, own in groupby(rows, pages.__getitem__):
        first, *rest = own
        yield page, range(first, first + len(rest) + 1)


def _read(guesses: "Guesses", rows: range) -> str:
    return "".join(
        chr(guesses.forms[at, 0]) if guesses.chances[at, 0] > _LEGIBLE else UNREAD for at in rows
    )


def _misfits(disagreements: Sequence[Disagreement], heading: str) -> dict[int, str]:
    pages = defaultdict(list)
    for one in disagreements:
        pages[one.page].append(f"at character {one.position}, {one}")
    return {
        page: f"{heading}: {'; '.join(own[:_LISTED])}"
        + (f"; and {len(own) - _LISTED} more" if len(own) > _LISTED else "")
        for page, own in pages.items()
    }
