"""The index_similar job, and the index of every hand in the collection that it builds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.search.base import Points
from calliindex.search.layered import Effort, LayeredIndex
from calliindex.services.context import Context
from calliindex.services.describe import encoding_from, mean_hand
from calliindex.services.feature_version import embedding_version
from calliindex.store import versions
from calliindex.store.index_cache import IndexCache
from calliindex.store.models import Character, Descriptor, Image, Label, Page, Version
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.store.versions import Derived
from calliindex.style.encoder import EMBEDDING_SIZE
from calliindex.style.examples import quantise
from calliindex.threads import search_threads
from calliindex.vocabulary import Level

EFFORT = Effort(probe_factor=4, extra_candidates=360)
"""Characters of one hand lie closer together than their codes can tell apart."""


@dataclass(frozen=True)
class Hands:
    """The embeddings of one level, in order of their keys: row ids, or works' names."""

    keys: NDArray[Any]
    index: LayeredIndex

    @property
    def points(self) -> LayeredIndex:
        """Gives the embeddings when indexed by an array of places."""
        return self.index


def prepare(context: Context, _: Sequence[int] = ()) -> str:
    """Build the next version while the current one answers."""
    token, cache = versions.new_token(), _cache(context)
    with cache.lock(), context.database.read() as session, search_threads(context.settings.workers):
        current = session.get(Version, Derived.SIMILAR)
        folder = cache.latest()
        is_current = current and folder and current.token in folder.name
        earlier = _load_levels(folder)[Level.CHARACTER] if folder and is_current else None
        write = partial(_write, session, earlier=earlier)
        cache.put((current.version if current else 0) + 1, token, write)
    return token


def save(session: Session, token: str) -> dict[int, Outcome]:
    versions.advance(session, Derived.SIMILAR, token)
    return {}


def open_hands(context: Context, session: Session, level: Level) -> Hands:
    current = session.get(Version, Derived.SIMILAR)
    if current is None:
        raise EmptyLibraryError(
            "The library is empty; add images with `calliindex enqueue --wait`."
        )
    return _cache(context).open(
        current.version, current.token, partial(_write, session), _load_levels
    )[level]


def _cache(context: Context) -> IndexCache:
    return IndexCache(context.settings.home, "similar", embedding_version())


def _load_levels(folder: Path) -> dict[Level, Hands]:
    return {
        level: Hands(
            np.load(folder / level / "keys.npy", mmap_mode="r"),
            replace(LayeredIndex.load(folder / level), effort=EFFORT),
        )
        for level in (Level.CHARACTER, Level.PAGE, Level.WORK)
    }


def _write(session: Session, folder: Path, earlier: Hands | None = None) -> None:
    """`earlier` holds the characters of the version before, whose embeddings cannot change."""
    comparable = Image.described_by.startswith(embedding_version())
    characters = select(Character.id).join(Image).where(Character.is_main, comparable)
    ids = np.sort(np.fromiter(session.connection().execute(characters).scalars(), np.int64))
    _save(folder / Level.CHARACTER, *_characters(session, ids, earlier))

    pages = select(Page.id, Page.is_cut, Label.work, Page.embedding).join(
        Label, Label.image_id == Page.image_id
    )
    wanted = Page.embedding.is_not(None) & (Page.is_cut | Label.work.is_not(None))
    keys, parts = [], []
    works: dict[str, NDArray[np.float32]] = defaultdict(
        lambda: np.zeros(EMBEDDING_SIZE, np.float32)
    )
    for rows in _in_parts(
        session,
        pages.join(Image, Image.id == Page.image_id).where(wanted, comparable).order_by(Page.id),
    ):
        for key, is_cut, work, blob in rows:
            embedding = np.frombuffer(blob, "<f2").astype(np.float32)
            if is_cut:
                keys.append(key)
                parts.append(quantise(embedding[None]))
            if work:
                works[work] += embedding
    _save(folder / Level.PAGE, keys, LayeredIndex.build(_join(parts)))
    names = sorted(works)
    parts = [quantise(mean_hand(works[name][None])[None]) for name in names]
    _save(folder / Level.WORK, names, LayeredIndex.build(_join(parts)))


def _characters(
    session: Session, ids: NDArray[np.int64], earlier: Hands | None
) -> tuple[NDArray[np.int64], LayeredIndex]:
    """The keys and index of these characters: the earlier ones extended, if none has gone."""
    if earlier and np.array_equal(earlier.keys, ids[: len(earlier.keys)]):
        new = ids[len(earlier.keys) :]
        if earlier.index.has_room(len(new)):
            return ids, earlier.index.revised(earlier.index.live, _embeddings(session, new))
    return ids, LayeredIndex.build(_embeddings(session, ids))


def _embeddings(session: Session, ids: NDArray[np.int64]) -> Points:
    rows = select(Descriptor.encoding).order_by(Descriptor.character_id)
    parts = (
        session.scalars(rows.where(Descriptor.character_id.in_(some))).all()
        for some in chunked(ids.tolist())
    )
    return _join([quantise(encoding_from(blobs).embeddings) for blobs in parts])


def _join(parts: list[Points]) -> Points:
    return np.concatenate([np.empty((0, EMBEDDING_SIZE), np.uint8), *parts])


def _in_parts(session: Session, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
    return session.execute(query.execution_options(yield_per=10_000)).partitions()


def _save(folder: Path, keys: Sequence[object] | NDArray[np.int64], index: LayeredIndex) -> None:
    index.save(folder)
    np.save(folder / "keys.npy", np.array(keys))
