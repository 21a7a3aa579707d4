"""The ingest job: turn stored bytes into an image with characters, and apply its labels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from calliindex.containers import parse_box
from calliindex.errors import BadInputError
from calliindex.imaging.decode import may_be_book
from calliindex.services.annotations import current, statements
from calliindex.services.annotations.aligning import first_misfits
from calliindex.services.context import Context
from calliindex.services.pipeline import books
from calliindex.services.pipeline.budget import within_budget
from calliindex.services.pipeline.describe import Described, describe_new, store_pages
from calliindex.services.pipeline.pages import Contents, decode_only_page, survey
from calliindex.settings import Settings
from calliindex.store import originals, queue
from calliindex.store.models import Image, Label, Location, Page
from calliindex.store.queue import Outcome
from calliindex.store.sql import upsert
from calliindex.transcription import layout_for
from calliindex.vocabulary import ALREADY_STORED, NO_WRITING, JobState, Layout


@dataclass(frozen=True)
class Decoded:
    size: int
    contents: Contents | None
    only_page: Described | None
    """A book's pages are left to jobs of their own, which all the workers share."""

    @property
    def pages(self) -> int:
        return len(self.contents["pages"]) if self.contents else 1


@dataclass(frozen=True)
class Batch:
    settings: Settings
    locations: dict[int, str]
    """The hash that each location had when the batch began."""
    decoded: dict[str, Decoded]
    """By hash, for the files that were not images yet."""
    faults: dict[str, str]
    deferred: list[int]


def prepare(context: Context, location_ids: Sequence[int]) -> Batch:
    with context.database.read() as session:
        rows = session.execute(
            select(Location.id, Location.sha256, Image.id, Location.said)
            .outerjoin(Image, Image.sha256 == Location.sha256)
            .where(Location.id.in_(location_ids))
        ).all()
        small = originals.get_small(session, {row[1] for row in rows if row[1] and not row[2]})
    batch = Batch(
        context.settings, {location: sha256 for location, sha256, *_ in rows if sha256}, {}, {}, []
    )
    stored = {sha256 for _, sha256, image_id, _ in rows if image_id}
    said = defaultdict(list)
    for row in rows:
        said[row.sha256].append(row.said)
    new = dict.fromkeys(sha256 for sha256 in batch.locations.values() if sha256 not in stored)
    for sha256 in within_budget(new):
        try:
            batch.decoded[sha256] = _decode(context, sha256, small.get(sha256), said[sha256])
        except BadInputError as error:
            batch.faults[sha256] = str(error)
    left = new.keys() - batch.decoded.keys() - batch.faults.keys()
    batch.deferred.extend(id_ for id_, sha256 in batch.locations.items() if sha256 in left)
    for location in batch.deferred:
        del batch.locations[location]
    return batch


def _decode(
    context: Context, sha256: str, data: bytes | None, said: Sequence[dict[str, Any]]
) -> Decoded:
    if (data is None or may_be_book(data)) and (contents := survey(context, sha256)):
        return Decoded(contents["size"], contents, None)
    pixels, size = decode_only_page(context, sha256, data)
    parts = [part for one in said for part in (one, *one.get("parts", []))]
    styled = [
        parse_box(part["box"]) if "box" in part else None
        for part in parts
        if part.get("style") or part.get("folder_style")
    ]
    layout = layout_for(said[-1].get("character"))
    has_writer = any(one.get("writer") for one in said)
    return Decoded(size, None, describe_new(pixels, layout, styled, has_writer, context.settings))


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    locations = session.scalars(
        select(Location)
        .where(Location.id.in_(batch.locations))
        .order_by(Location.uri)
        .with_for_update()
    ).all()
    created, described, undescribed = _insert_images(session, batch.decoded)
    if batch.faults:
        originals.discard(session, batch.faults)
    images = select(Image.sha256, Image.id).where(Image.sha256.in_(batch.locations.values()))
    ids = dict(session.execute(images).all())
    current.lock_labels(session, ids.values())
    stale = store_pages(session, described, batch.settings)
    stale.undescribed.update(undescribed, books.unread_pages(session, ids.values()))
    before = _shown_labels(session, ids.values())
    # A file that has changed meanwhile is left out, and its job will run again.
    locations = [one for one in locations if one.sha256 == batch.locations[one.id]]
    seen_before = {one.id for one in locations if one.is_applied}
    unplaced = statements.state(
        session, [(ids[one.sha256], one) for one in locations if one.sha256 in ids]
    )
    current.settle(session, ids.values(), stale=stale)
    books.give_way(session, ids.values())
    after, misfits = _shown_labels(session, ids.values()), first_misfits(session, ids.values())

    outcomes = dict.fromkeys(batch.deferred, queue.DEFERRED)
    for location in locations:
        sha256 = batch.locations[location.id]
        if sha256 not in ids:
            cause = batch.faults.get(sha256, "it was removed meanwhile; enqueue it again")
            outcomes[location.id] = Outcome(JobState.FAILED, cause)
            continue
        note = _note(location, before[ids[sha256]], after[ids[sha256]])
        note = "; ".join(filter(None, [note, misfits.get(ids[sha256])])) or None
        if location.id in unplaced:
            outcomes[location.id] = Outcome(JobState.FAILED, unplaced[location.id])
        elif sha256 not in created and location.id not in seen_before:
            reason = "; ".join(filter(None, [ALREADY_STORED, note]))
            outcomes[location.id] = Outcome(JobState.SKIPPED, reason)
        elif sha256 in created and _is_blank(batch.decoded[sha256]):
            outcomes[location.id] = Outcome(reason=NO_WRITING)
        else:
            outcomes[location.id] = Outcome(reason=note)
        created.discard(sha256)
    return outcomes


def _shown_labels(session: Session, image_ids: Collection[int]) -> dict[int, dict[str, str | None]]:
    columns = {name: getattr(Label, name) for name in statements.FIELD_OF_COLUMN}
    rows = session.execute(
        select(Label.image_id, *columns.values()).where(Label.image_id.in_(image_ids))
    )
    return {image_id: dict(zip(columns, values, strict=True)) for image_id, *values in rows}


def _note(location: Location, old: dict[str, str | None], new: dict[str, str | None]) -> str | None:
    """Says so where what the file's source said has met an older label."""
    notes = [
        f'its {column} changed from "{value:.100}" to "{new[column] or "":.100}"'
        for column, value in old.items()
        if value is not None and value != new[column]
    ]
    style = location.said.get("style") or location.said.get("folder_style")
    if style and style != new["style"]:
        notes.append(f'its style stays "{new["style"] or "unlabelled"}", not "{style}"')
    return "; ".join(notes) or None


def _is_blank(decoded: Decoded) -> bool:
    return decoded.only_page is not None and not decoded.only_page.features


def _insert_images(
    session: Session, decoded: dict[str, Decoded]
) -> tuple[set[str], dict[int, Described], list[int]]:
    """Store the images that no other worker has stored first.

    Returns their hashes, their pages that are described already, and the ids of their other pages.
    """
    if not decoded:
        return set(), {}, []
    rows = [
        {"sha256": sha256, "size": one.size, "contents": one.contents}
        for sha256, one in sorted(decoded.items())
    ]
    added = upsert(session, Image).values(rows).on_conflict_do_nothing()
    hashes = dict(session.execute(added.returning(Image.id, Image.sha256)).all())
    if not hashes:
        return set(), {}, []
    session.execute(insert(Label), [{"image_id": image_id} for image_id in hashes])
    pages = session.connection().execute(
        insert(Page).values(width=0, height=0, is_cut=True).returning(Page.id, Page.image_id),
        [
            {"image_id": image_id, "number": number}
            | {"layout": (one.only_page.layout if one.only_page else Layout.AUTO).value}
            for image_id in hashes
            for one in [decoded[hashes[image_id]]]
            for number in range(1, one.pages + 1)
        ],
    )
    by_page = {page_id: decoded[hashes[image_id]].only_page for page_id, image_id in pages}
    described = {page_id: one for page_id, one in by_page.items() if one}
    return set(hashes.values()), described, sorted(by_page.keys() - described)
