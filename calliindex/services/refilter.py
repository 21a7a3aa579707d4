"""The re-filter job: bring the SIFT library up to the labels, as a new version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from calliindex.search.base import Points
from calliindex.search.spectral import SpectralHash
from calliindex.services import library, staleness
from calliindex.services.context import Context
from calliindex.services.describe import points_from
from calliindex.services.feature_version import feature_version
from calliindex.services.library import Entry
from calliindex.store import queue
from calliindex.store.models import (
    Character,
    Descriptor,
    HashModel,
    Image,
    JobKind,
    Label,
    LibraryEntry,
    LibraryVersion,
)
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.store.versions import new_token
from calliindex.style.filter import Judgement, rejudge
from calliindex.threads import search_threads

_RETRAIN_HASH_AT_GROWTH = 2


@dataclass(frozen=True)
class Update:
    version: LibraryVersion
    removed: list[int]
    added: list[Entry]
    revised: list[Entry]
    hash_model: HashModel | None
    """Set when it was trained anew."""


@dataclass(frozen=True)
class Postponed:
    """Old and new descriptors are never mixed, so these images must be described again first."""

    images: list[int]


def prepare(context: Context, _: Sequence[int] = ()) -> Update | Postponed | None:
    settings = context.settings
    with context.database.read() as session:
        if images := staleness.undescribed(session, settings):
            return Postponed(images)
        current = session.get(LibraryVersion, 1)
        stored_model = session.get(HashModel, 1)
        old = {entry.character_id: entry for entry in library.read_entries(session)}
        styles = _labelled_styles(session, feature_version(settings))
        gone = [entry for id_, entry in old.items() if styles.get(id_) != entry.style]
        staying = [entry for id_, entry in old.items() if styles.get(id_) == entry.style]
        added = list(
            _new_entries(session, sorted(styles.keys() - {e.character_id for e in staying}))
        )

    anew = current is not None and current.filter_k != settings.filter_k
    if not (gone or added or anew):
        return None
    entries = sorted(staying + added, key=lambda entry: entry.rank)
    added_ids = {entry.character_id for entry in added}
    changed = added_ids | {entry.character_id for entry in (old.values() if anew else gone)}

    with search_threads(settings.workers):
        entries = _rejudge(context, entries, library.join_points(gone), anew)
        entries, hash_model = _hash(entries, stored_model)
        version = LibraryVersion(
            id=1,
            version=(current.version if current else 0) + max(len(changed), 1),
            token=new_token(),
            described_by=feature_version(settings),
            filter_k=settings.filter_k,
            characters=len(entries),
            points=sum(len(entry.sift) for entry in entries),
            kept=sum(int(entry.keep.sum()) for entry in entries),
        )
        # Built before the swap, so that queries never wait for it.
        library.cache_index(settings, version, entries, hash_model or stored_model)
    return Update(
        version,
        removed=[entry.character_id for entry in gone],
        added=[entry for entry in entries if entry.character_id in added_ids],
        revised=[
            entry
            for entry in entries
            if entry.character_id not in added_ids
            and _verdict_row(entry) != _verdict_row(old[entry.character_id])
        ],
        hash_model=hash_model,
    )


def save(session: Session, change: Update | Postponed | None) -> dict[int, Outcome]:
    if change is None:
        return {}
    if isinstance(change, Postponed):
        queue.request(session, JobKind.REDESCRIBE, change.images)
        return {}
    session.merge(change.version)
    if change.hash_model:
        session.merge(change.hash_model)
    session.flush()
    for ids in chunked(change.removed + [entry.character_id for entry in change.added]):
        session.execute(delete(LibraryEntry).where(LibraryEntry.character_id.in_(ids)))
    for entries in chunked(change.added):
        rows = [
            _verdict_row(entry)
            | {
                "rank": entry.rank,
                "style": entry.style,
                "sift": entry.sift.tobytes(),
                "encoding": entry.encoding,
            }
            for entry in entries
        ]
        session.execute(insert(LibraryEntry), rows)
    for entries in chunked(change.revised):
        session.execute(update(LibraryEntry), [_verdict_row(entry) for entry in entries])
    staleness.request_predictions(session)
    return {}


def _labelled_styles(session: Session, described_by: str) -> dict[int, str]:
    rows = session.execute(
        select(Character.id, Label.style)
        .join(Label, Label.image_id == Character.image_id)
        .join(Image, Image.id == Character.image_id)
        .where(Character.is_main, Image.described_by == described_by)
    )
    return {character_id: style for character_id, style in rows if style}


def _new_entries(session: Session, character_ids: Sequence[int]) -> Iterator[Entry]:
    for ids in chunked(character_ids):
        rows = session.execute(
            select(
                Character.id,
                Image.sha256,
                Character.position,
                Label.style,
                Descriptor.sift,
                Descriptor.encoding,
            )
            .join(Image, Image.id == Character.image_id)
            .join(Label, Label.image_id == Image.id)
            .join(Descriptor, Descriptor.character_id == Character.id)
            .where(Character.id.in_(ids))
        )
        for character_id, sha256, position, style, blob, encoding in rows:
            points = points_from(blob)
            pending = Judgement.pending(len(points))
            rank = f"{sha256}{position:08}"
            yield Entry(
                character_id, rank, str(style), points, pending.keep, pending.radius, b"", encoding
            )


def _rejudge(context: Context, entries: list[Entry], departed: Points, anew: bool) -> list[Entry]:
    if not entries:
        return []
    before = Judgement(
        np.concatenate([entry.keep for entry in entries]),
        np.concatenate([entry.radius for entry in entries]),
    )
    after = rejudge(
        library.join_points(entries),
        library.number_styles(entries)[1],
        Judgement.pending(len(before.keep)) if anew else before,
        departed,
        context.settings.filter_k,
        context.settings.search,
    )
    return [
        replace(entry, keep=keep, radius=radius)
        for entry, keep, radius in zip(
            entries, _split(after.keep, entries), _split(after.radius, entries), strict=True
        )
    ]


def _hash(entries: list[Entry], stored: HashModel | None) -> tuple[list[Entry], HashModel | None]:
    """Give every entry its codes, training the hash anew when the library has outgrown it."""
    count = sum(len(entry.sift) for entry in entries)
    if not count:
        return entries, None
    if stored and count < stored.trained_on_points * _RETRAIN_HASH_AT_GROWTH:
        model = SpectralHash.from_bytes(stored.parameters)
        return [
            entry
            if entry.hash_codes
            else replace(entry, hash_codes=model.encode(entry.sift).tobytes())
            for entry in entries
        ], None
    points = library.join_points(entries)
    model = SpectralHash.fit(points)
    coded = zip(entries, _split(model.encode(points), entries), strict=True)
    return (
        [replace(entry, hash_codes=codes.tobytes()) for entry, codes in coded],
        HashModel(id=1, trained_on_points=count, parameters=model.to_bytes()),
    )


def _split(per_point: NDArray[Any], entries: list[Entry]) -> list[NDArray[Any]]:
    return np.split(per_point, np.cumsum([len(entry.sift) for entry in entries])[:-1])


def _verdict_row(entry: Entry) -> dict[str, Any]:
    return {
        "character_id": entry.character_id,
        "keep": entry.keep.tobytes(),
        "radius": entry.radius.astype("<f4").tobytes(),
        "hash_codes": entry.hash_codes,
    }
