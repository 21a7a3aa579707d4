"""Each stored character's reading, which follows from its features and its neighbours'."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline.models import embedding_version
from calliindex.store import features
from calliindex.store.models import Character, Feature

if TYPE_CHECKING:
    from calliindex.text.examples import Examples
    from calliindex.text.reading import Reading

_MOST_EXAMPLES = 20_000


def read_examples(session: Session, also: Collection[int] = ()) -> "Examples":
    """The newest of the library's transcribed characters, and any of these."""
    from calliindex.services.pipeline.outputs import guesses_from
    from calliindex.text.examples import Examples

    query = select(Character.id, Character.text, Feature.data).where(Character.text.is_not(None))
    query = query.join(Feature, features.by_model(embedding_version()))
    newest = query.order_by(Character.id.desc()).limit(_MOST_EXAMPLES)
    rows = {
        id_: (str(text), data)
        for own in (newest, query.where(Character.id.in_(also)))
        for id_, text, data in session.connection().execute(own)
    }
    shapes = guesses_from(data for _, data in rows.values()).shapes
    return Examples(list(rows), [text for text, _ in rows.values()], shapes)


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
    from calliindex.text.examples import Example
    from calliindex.text.reading import read

    encoded = [one for one in rows.characters if one.is_present and one.id in stored]
    encoded.sort(key=lambda one: one.position)
    for _, own in groupby(encoded, lambda one: (one.region_id, one.role)):
        run = list(own)
        examples = [
            Example(one.example_id, str(one.example_text), one.example_cosine or 0.0)
            if one.example_id
            else None
            for one in run
        ]
        guesses = guesses_from(stored[one.id] for one in run)
        yield from zip(run, read(guesses, examples), strict=True)
