"""The SIFT library: its entries in SQL, and the index of their kept points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.search.base import Index, Points
from calliindex.search.factory import build_index, load_index
from calliindex.search.spectral import SpectralHash, SpectralIndex
from calliindex.services.describe import encoding_from, points_from
from calliindex.settings import Settings
from calliindex.store.index_cache import IndexCache
from calliindex.store.models import HashModel, LibraryEntry, LibraryVersion
from calliindex.style.examples import Examples
from calliindex.style.vote import SiftLibrary
from calliindex.vocabulary import Search, style_order


@dataclass(frozen=True, slots=True)
class Entry:
    """A `LibraryEntry` with its arrays decoded."""

    character_id: int
    rank: str
    style: str
    sift: Points
    keep: NDArray[np.bool_]
    radius: NDArray[np.float32]
    hash_codes: bytes
    encoding: bytes


@dataclass(frozen=True)
class OpenLibrary:
    version: LibraryVersion
    sift: SiftLibrary | None
    """None if the filter kept no point."""
    examples: Examples
    character_ids: NDArray[np.int64]
    """Of the examples."""


def read_entries(session: Session) -> list[Entry]:
    rows = session.execute(
        select(*LibraryEntry.__table__.columns).execution_options(yield_per=2000)
    )
    entries = (
        Entry(
            row.character_id,
            row.rank,
            row.style,
            points_from(row.sift),
            np.frombuffer(row.keep, bool),
            np.frombuffer(row.radius, "<f4"),
            row.hash_codes,
            row.encoding,
        )
        for row in rows
    )
    return sorted(entries, key=lambda entry: entry.rank)


def join_points(entries: Sequence[Entry]) -> Points:
    return np.concatenate([points_from(b""), *(entry.sift for entry in entries)])


def number_styles(entries: Sequence[Entry]) -> tuple[tuple[str, ...], NDArray[np.int16]]:
    """The styles present, and each point's place among them."""
    styles = tuple(sorted({entry.style for entry in entries}, key=style_order))
    numbers = np.array([styles.index(entry.style) for entry in entries], np.int16)
    return styles, np.repeat(numbers, [len(entry.sift) for entry in entries])


def cache_index(
    settings: Settings, version: LibraryVersion, entries: Sequence[Entry], model: HashModel | None
) -> None:
    """Build the index of a version that is about to be published."""
    if entries:
        cache = _cache(settings)
        with cache.lock():
            cache.put(version.version, version.token, partial(_write, settings, entries, model))


def open_library(session: Session, settings: Settings) -> OpenLibrary | None:
    """Map the current version's files, first rebuilding them from SQL if need be."""
    version = session.get(LibraryVersion, 1)
    if version is None or not version.characters:
        return None

    def write(folder: Path) -> None:
        _write(settings, read_entries(session), session.get(HashModel, 1), folder)

    def load(folder: Path) -> OpenLibrary:
        examples = Examples.load(folder / "examples")
        index = load_index(settings.search, folder / "index")
        sift = SiftLibrary(index, np.load(folder / "point_styles.npy"), examples.styles)
        character_ids = np.load(folder / "character_ids.npy", mmap_mode="r")
        return OpenLibrary(version, sift if version.kept else None, examples, character_ids)

    return _cache(settings).open(version.version, version.token, write, load)


def _cache(settings: Settings) -> IndexCache:
    return IndexCache(settings.home, f"sift-{settings.search}")


def _write(
    settings: Settings, entries: Sequence[Entry], model: HashModel | None, folder: Path
) -> None:
    keep = np.concatenate([entry.keep for entry in entries])
    points = np.concatenate([entry.sift[entry.keep] for entry in entries])
    index: Index
    if settings.search == Search.SPECTRAL and model:
        codes = np.frombuffer(b"".join(entry.hash_codes for entry in entries), np.uint8)
        spectral_hash = SpectralHash.from_bytes(model.parameters)
        index = SpectralIndex(points, spectral_hash, codes.reshape(len(keep), -1)[keep])
    else:
        index = build_index(settings.search, points)
    index.save(folder / "index")
    styles, point_styles = number_styles(entries)
    embeddings = encoding_from([entry.encoding for entry in entries]).embeddings
    numbers = np.array([styles.index(entry.style) for entry in entries], np.int16)
    Examples(embeddings, numbers, styles).save(folder / "examples")
    np.save(folder / "character_ids.npy", [entry.character_id for entry in entries])
    np.save(folder / "point_styles.npy", point_styles[keep])
