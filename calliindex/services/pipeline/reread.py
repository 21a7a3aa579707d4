"""The reread job: let transcribed characters teach the readings of stored ones like them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from calliindex.services.annotations import current
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.annotations.readings import read_examples, store_readings
from calliindex.services.annotations.search_keys import set_search_keys
from calliindex.services.context import Context
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.store import changes, features, queue
from calliindex.store.changes import Consumer
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Character, Label
from calliindex.store.models.pages import TRANSCRIBED
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.text.examples import Example
from calliindex.text.variants import fold
from calliindex.vocabulary import SURE

_A_BATCH = {Consumer.TRANSCRIPTION: 2000, Consumer.READING: 200}
_CONFUSABLE = 0.02  # A chance.
_OF_A_READING, _LATEST = 1000, 50_000
"""Outside its own work, a new example is compared with so many of the most doubtful characters
that were read as it would be, and with the doubtful ones among so many of the latest."""


@dataclass(frozen=True)
class Rereading:
    changes: list[int]
    has_more: bool
    examples: dict[int, tuple[bytes | None, Example | None]]
    """By character whose example is now another, the features that this was judged on."""


def prepare(context: Context, _: Sequence[int] = ()) -> Rereading:
    with context.database.read() as session:
        taken = {one: changes.newest(session, one, most) for one, most in _A_BATCH.items()}
        transcribed, pages = ([*{*taken[one].values()}] for one in _A_BATCH)
        listed = select(Character.id, Character.text, *_EXAMPLE)
        rows = {
            row.id: row
            for query in _candidates(session, listed, transcribed, pages)
            for row in session.execute(query)
        }
        examples = read_examples(session, transcribed) if rows else None
        altered = {}
        for ids in chunked(list(rows)):
            open_ = [id_ for id_ in ids if rows[id_].text is None]
            stored = features.read(session, embedding_version(), open_)
            nearest = examples.nearest(guesses_from(stored.values())) if examples else []
            found = dict(zip(stored, nearest, strict=True))
            for id_ in ids:
                if _columns(found.get(id_)) != tuple(rows[id_][2:]):
                    altered[id_] = stored.get(id_), found.get(id_)
    has_more = any(len(taken[one]) == most for one, most in _A_BATCH.items())
    return Rereading([id_ for own in taken.values() for id_ in own], has_more, altered)


def save(session: Session, rereading: Rereading) -> dict[int, Outcome]:
    places = {
        page_id: image_id
        for ids in chunked(list(rereading.examples))
        for page_id, image_id in session.execute(
            select(Character.page_id, Character.image_id).where(Character.id.in_(ids))
        )
    }
    labels = [
        label
        for ids in chunked(sorted({*places.values()}))
        for label in current.lock_labels(session, ids)
    ]
    for pages in load_pages(session, list(places)):
        own = {c.id: c for rows in pages for c in rows.characters if c.id in rereading.examples}
        stored = features.read(session, embedding_version(), own)
        for id_, one in own.items():
            judged, example = rereading.examples[id_]
            # One that has changed meanwhile has asked for another run.
            example = example if stored.get(id_) == judged and one.text is None else None
            one.example_id, one.example_text, one.example_cosine = _columns(example)
        store_readings(session, pages)
        set_search_keys(pages, labels)
        session.flush()
    changes.drop(session, rereading.changes)
    if rereading.has_more:
        queue.request(session, JobKind.REREAD)
    return {}


_EXAMPLE = Character.example_id, Character.example_text, Character.example_cosine


def _columns(example: Example | None) -> tuple[int | None, str | None, float | None]:
    return (example.id, example.text, example.cosine) if example else (None, None, None)


def _candidates(
    session: Session, listed: Select[*tuple[Any, ...]], transcribed: list[int], pages: list[int]
) -> Iterator[Select[*tuple[Any, ...]]]:
    """Queries for the characters whose nearest example may have changed. None reads them all."""
    untold = listed.where(Character.text.is_(None), Character.is_encoded)
    yield untold.where(Character.page_id.in_(pages))
    if not transcribed:
        return
    is_changed: ColumnElement[bool] = Character.id.in_(transcribed)
    yield listed.where(is_changed)
    yield listed.where(Character.example_id.in_(transcribed))
    works = select(Character.work_id).where(is_changed)
    for images in (
        select(Character.image_id).where(is_changed),
        select(Label.image_id).where(Label.work_id.in_(works.correlate(None))),
    ):
        yield untold.where(Character.image_id.in_(images.correlate(None)))
    if keys := _mistaken_for(session, transcribed):
        last = session.execute(select(func.max(Character.id))).scalar_one()
        yield untold.where(Character.id > last - _LATEST, Character.reading_confidence < SURE)
        for key in keys:
            alike = listed.where(Character.search_key == key, Character.doubt > TRANSCRIBED)
            yield alike.order_by(Character.doubt.desc(), Character.id.desc()).limit(_OF_A_READING)


def _mistaken_for(session: Session, ids: list[int]) -> set[str]:
    """What the network takes these transcribed characters for, where it is not sure and right."""
    told = select(Character.id, Character.text).where(Character.id.in_(ids))
    texts = {id_: fold(text) for id_, text in session.execute(told) if text}
    stored = features.read(session, embedding_version(), texts)
    guesses, keys = guesses_from(stored.values()), set[str]()
    for row, id_ in enumerate(stored):
        if (chances := guesses.folded(row)).get(texts[id_], 0) < SURE:
            keys |= {texts[id_], *(key for key, own in chances.items() if own >= _CONFUSABLE)}
    return keys
