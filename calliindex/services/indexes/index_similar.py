"""The index_similar job, and the indexes of every hand in the collection that it builds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.search.keyed import KeyedIndex
from calliindex.search.segment import Columns, Keys, Tuning
from calliindex.services.context import Context
from calliindex.services.indexes.follower import Follower
from calliindex.services.indexes.history import History, Taken
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from, mean_hand
from calliindex.settings import Settings
from calliindex.store import changes, queue, versions
from calliindex.store.changes import Consumer
from calliindex.store.features import by_model
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Character, Feature, Label, Page, Version
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.store.versions import Derived
from calliindex.style.examples import quantise
from calliindex.threads import search_threads
from calliindex.vocabulary import Level

_ROWS_AT_A_TIME = 10_000
_CHARACTERS = {
    Consumer.CHARACTER: Character.is_main,
    Consumer.ASIDE: ~Character.is_main,
    Consumer.EXAMPLE: Character.is_example,
}
"""The levels that hold characters, and which."""


class HandFiles(Follower):
    """Quantised embeddings, each under the id of its character, page or work."""

    history = History(Derived.SIMILAR, [*_CHARACTERS, Consumer.PAGE, Consumer.WORK])
    tuning = Tuning(bucket_factor=3, probe_factor=4, extra_candidates=300)
    """Characters of one hand lie closer together than their codes can tell apart. With so many
    probes, finer buckets save more scanning than they cost in choosing."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, Derived.SIMILAR, embedding_version())

    def current(self, session: Session) -> Version | None:
        return session.get(Version, Derived.SIMILAR)

    def read(self, session: Session, index: Consumer, keys: Keys | None) -> Iterator[Columns]:
        query = embedded(index)
        key = query.selected_columns[0]
        # PostgreSQL plans a stream for a quick start, and may then walk a table for one work.
        queries = (
            [query.execution_options(yield_per=_ROWS_AT_A_TIME)]
            if keys is None
            else [query.where(key.in_(some)) for some in chunked(keys.tolist())]
        )
        rows: Iterator[Any] = (row for one in queries for row in session.connection().execute(one))
        if index == Consumer.WORK:
            works = groupby(rows, lambda row: row[0])
            rows = ((work, mean_hand(_page_hands(blob for _, blob in own))) for work, own in works)
        yield _columns([], [])
        while part := list(islice(rows, _ROWS_AT_A_TIME)):
            ids, values = zip(*part, strict=True)
            if index == Consumer.WORK:
                yield _columns(ids, values)
            elif index == Consumer.PAGE:
                yield _columns(ids, _page_hands(values))
            else:
                yield _columns(ids, encoding_from(values).embeddings)

    def absent(self, session: Session, index: Consumer, keys: Sequence[int]) -> Keys:
        """A work that has other pages stays, until the job takes its mean again."""
        asked = super().absent(session, index, keys)
        return np.setdiff1d(asked, np.hstack([p["keys"] for p in self.read(session, index, asked)]))


@dataclass(frozen=True)
class Update:
    taken: Taken
    token: str
    needs_compaction: bool


def prepare(context: Context, _: Sequence[int] = ()) -> Update | None:
    """Build the next version while the current one answers."""
    files, token = HandFiles(context.settings), versions.new_token()
    with files.lock(), context.database.read() as session, search_threads(context.settings.workers):
        current, taken = files.current(session), files.history.take(session)
        if current and not len(taken.ids):
            files.catch_up(session)
            return None
        write = partial(files.write, session, taken.keys)
        folder = files.draft(session, current.version + 1 if current else 1, token, write)
        return Update(
            taken, token, any(index.needs_compaction() for index in files.load(folder).values())
        )


def save(session: Session, update: Update | None) -> dict[int, Outcome]:
    if update is None:
        return {}
    if last := session.get(Version, Derived.SIMILAR):
        HandFiles.history.extend(session, update.taken, last.version, last.token, last.version + 1)
    else:
        HandFiles.history.restart(session, update.taken, 1)
    versions.advance(session, Derived.SIMILAR, update.token)
    if examples := update.taken.keys[Consumer.EXAMPLE].tolist():
        changes.record(session, Consumer.TEACH, examples)
        queue.request_next(session, JobKind.INDEX_SIMILAR, JobKind.TEACH)
    if update.needs_compaction:
        queue.request(session, JobKind.COMPACT)
    if not update.taken.is_all:
        queue.request(session, JobKind.INDEX_SIMILAR)
    return {}


def open_hands(context: Context, session: Session, level: Level | Consumer) -> KeyedIndex:
    """One level's index, which may be a version newer than the session's."""
    files = HandFiles(context.settings)
    levels = files.open(session, lambda _, folder: files.load(folder), context.is_refreshed)
    if levels is None:
        raise EmptyLibraryError(
            "The library is empty; add images with `calliindex enqueue --wait`."
        )
    return levels[Consumer(level)]


def embedded(level: Consumer) -> Select[*tuple[Any, ...]]:
    """The keys that a level holds, in order, each with the stored rows that make its embedding."""
    if level in _CHARACTERS:
        characters = select(Character.id, Feature.data).join(Feature, by_model(embedding_version()))
        return characters.where(_CHARACTERS[level]).order_by(Character.id)
    pages: Select[*tuple[Any, ...]]
    if level == Consumer.PAGE:
        pages = select(Page.id, Page.embedding).where(Page.is_cut)
    else:
        pages = select(Label.work_id, Page.embedding).join(Page, Page.image_id == Label.image_id)
        pages = pages.where(Label.work_id.is_not(None)).order_by(Label.work_id)
    return pages.where(has_comparable_hand()).order_by(Page.id)


def has_comparable_hand() -> ColumnElement[bool]:
    is_current = Page.encoded_by.is_(None) | Page.encoded_by.startswith(embedding_version())
    return Page.embedding.is_not(None) & is_current


def _page_hands(blobs: Iterator[bytes] | Sequence[bytes]) -> NDArray[np.float32]:
    return np.array([np.frombuffer(blob, "<f2") for blob in blobs], np.float32)


def _columns(keys: Sequence[int], embeddings: ArrayLike) -> Columns:
    return {"keys": np.array(keys, np.int64), "points": quantise(embeddings)}
