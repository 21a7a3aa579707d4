"""The index_similar job, and the index of every hand in the collection that it builds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.search.base import Index, Points
from calliindex.search.factory import build_index, load_index
from calliindex.services.context import Context
from calliindex.services.describe import encoding_from, mean_hand
from calliindex.services.feature_version import embedding_version
from calliindex.store import versions
from calliindex.store.index_cache import IndexCache
from calliindex.store.models import Character, Descriptor, Image, Label, Page, Version
from calliindex.store.queue import Outcome
from calliindex.store.versions import Derived
from calliindex.style.encoder import EMBEDDING_SIZE
from calliindex.style.examples import quantise
from calliindex.threads import search_threads
from calliindex.vocabulary import Level, Search


@dataclass(frozen=True)
class Hands:
    """The embeddings of one level, in order of their keys: row ids, or works' names."""

    keys: NDArray[Any]
    points: Points
    index: Index


def prepare(context: Context, _: Sequence[int] = ()) -> str:
    """Build the next version while the current one answers."""
    token, cache = versions.new_token(), _cache(context)
    with cache.lock(), context.database.read() as session, search_threads(context.settings.workers):
        current = session.get(Version, Derived.SIMILAR)
        cache.put((current.version if current else 0) + 1, token, partial(_write, session))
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
            np.load(folder / level / "points.npy", mmap_mode="r"),
            load_index(Search.IVF, folder / level),
        )
        for level in (Level.CHARACTER, Level.PAGE, Level.WORK)
    }


def _write(session: Session, folder: Path) -> None:
    comparable = Image.described_by.startswith(embedding_version())
    characters = (
        select(Character.id, Descriptor.encoding)
        .join(Descriptor)
        .join(Image)
        .where(Character.is_main, comparable)
    )
    keys, parts = [], []
    for rows in _in_parts(session, characters.order_by(Character.id)):
        keys += [key for key, _ in rows]
        parts.append(quantise(encoding_from([blob for _, blob in rows]).embeddings))
    _save(folder / Level.CHARACTER, keys, parts)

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
    _save(folder / Level.PAGE, keys, parts)
    names = sorted(works)
    _save(
        folder / Level.WORK, names, [quantise(mean_hand(works[name][None])[None]) for name in names]
    )


def _in_parts(session: Session, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
    return session.execute(query.execution_options(yield_per=10_000)).partitions()


def _save(folder: Path, keys: Sequence[object], parts: list[Points]) -> None:
    points = np.concatenate([np.empty((0, EMBEDDING_SIZE), np.uint8), *parts])
    build_index(Search.IVF, points).save(folder)
    np.save(folder / "keys.npy", np.array(keys))
