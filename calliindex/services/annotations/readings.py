"""Each stored character's reading, which follows from its features and its neighbours'."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline.models import embedding_version
from calliindex.store import features
from calliindex.store.models import Character

if TYPE_CHECKING:
    from calliindex.text.reading import Reading


def store_readings(session: Session, pages: Sequence[PageRows]) -> None:
    ids = [one.id for rows in pages for one in rows.characters if one.is_present]
    set_readings(pages, features.read(session, embedding_version(), ids))


def set_readings(pages: Sequence[PageRows], stored: Mapping[int, bytes]) -> None:
    for rows in pages:
        found = dict(page_readings(rows, stored))
        for one in rows.characters:
            own = found.get(one)
            one.assign(
                reading=own and own.text, reading_confidence=own and round(own.confidence, 4)
            )


def page_readings(
    rows: PageRows, stored: Mapping[int, bytes]
) -> Iterator[tuple[Character, "Reading"]]:
    """`stored` holds the encoder's rows. A region is read as one run, across its lines."""
    from calliindex.services.pipeline.outputs import guesses_from
    from calliindex.text.reading import read

    encoded = [one for one in rows.characters if one.is_present and one.id in stored]
    encoded.sort(key=lambda one: one.position)
    for _, own in groupby(encoded, lambda one: (one.region_id, one.role)):
        run = list(own)
        yield from zip(run, read(guesses_from(stored[one.id] for one in run)), strict=True)
