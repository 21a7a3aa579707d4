"""The ingest job: turn stored bytes into an image with characters, and apply its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError
from calliindex.services.budget import within_budget
from calliindex.services.context import Context
from calliindex.services.descriptions import Decoded, describe_original, insert_descriptions
from calliindex.services.statements import apply_statement
from calliindex.store import originals, queue
from calliindex.store.locations import said_elsewhere
from calliindex.store.models import (
    Image,
    JobKind,
    Label,
    Location,
)
from calliindex.store.queue import Outcome
from calliindex.store.sql import upsert
from calliindex.vocabulary import ALREADY_STORED, NO_WRITING, JobState


@dataclass(frozen=True)
class Batch:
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
    batch = Batch({location: sha256 for location, sha256, *_ in rows if sha256}, {}, {}, [])
    stored = {sha256 for _, sha256, image_id, _ in rows if image_id}
    texts = {sha256: said.get("character") for _, sha256, _, said in rows}
    new = dict.fromkeys(sha256 for sha256 in batch.locations.values() if sha256 not in stored)
    for sha256 in within_budget(new):
        try:
            batch.decoded[sha256] = describe_original(context, sha256, texts[sha256])
        except BadInputError as error:
            batch.faults[sha256] = str(error)
    left = new.keys() - batch.decoded.keys() - batch.faults.keys()
    batch.deferred.extend(id_ for id_, sha256 in batch.locations.items() if sha256 in left)
    for location in batch.deferred:
        del batch.locations[location]
    return batch


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    locations = session.scalars(
        select(Location)
        .where(Location.id.in_(batch.locations))
        .order_by(Location.uri)
        .with_for_update()
    ).all()
    created = _insert_images(session, batch.decoded)
    for sha256 in batch.faults:
        originals.discard(session, sha256)
    rows = session.execute(
        select(Image.sha256, Label)
        .join(Label)
        .where(Image.sha256.in_(batch.locations.values()))
        .order_by(Image.sha256)
        .with_for_update(of=Label)
    )
    labels = dict(rows.all())
    styles_before = {sha256: label.style for sha256, label in labels.items()}
    works_before = {sha256: label.work for sha256, label in labels.items()}
    hands_before = {sha256: (label.writer, label.character) for sha256, label in labels.items()}

    outcomes = dict.fromkeys(batch.deferred, queue.DEFERRED)
    for location in locations:
        sha256 = batch.locations[location.id]
        if location.sha256 != sha256:
            continue  # The file changed meanwhile, and its job will run again.
        if sha256 not in labels:
            cause = batch.faults.get(sha256, "it was removed meanwhile; enqueue it again")
            outcomes[location.id] = Outcome(JobState.FAILED, cause)
            continue
        is_copy = sha256 not in created and location.applied is None
        note = apply_statement(
            location, labels[sha256], said_elsewhere(session, location) if is_copy else ()
        )
        if is_copy:
            reason = "; ".join(filter(None, [ALREADY_STORED, note]))
            outcomes[location.id] = Outcome(JobState.SKIPPED, reason)
        elif sha256 in created and not batch.decoded[sha256].description.characters:
            outcomes[location.id] = Outcome(reason=NO_WRITING)
        else:
            outcomes[location.id] = Outcome(reason=note)
        created.discard(sha256)

    enrolled = [
        label.image_id
        for sha256, label in labels.items()
        if (label.writer, label.character) != hands_before[sha256]
        and (label.writer or hands_before[sha256][0])
    ]
    queue.request(session, JobKind.ENROL, enrolled)
    unlabelled = [
        label.image_id
        for sha256, label in labels.items()
        if label.style is None and (sha256 in batch.decoded or styles_before[sha256])
    ]
    queue.request(session, JobKind.CLASSIFY, unlabelled)
    if any(label.style != styles_before[sha256] for sha256, label in labels.items()):
        queue.request(session, JobKind.REFILTER)
    if batch.decoded or any(label.work != works_before[key] for key, label in labels.items()):
        queue.request(session, JobKind.INDEX_SIMILAR)
    return outcomes


def _insert_images(session: Session, decoded: dict[str, Decoded]) -> set[str]:
    """Store the images that no other worker has stored first, and return their hashes."""
    if not decoded:
        return set()
    images = session.execute(
        upsert(session, Image)
        .values([{"sha256": sha256, **decoded[sha256].columns} for sha256 in sorted(decoded)])
        .on_conflict_do_nothing()
        .returning(Image.id, Image.sha256)
    ).all()
    if images:
        session.execute(insert(Label), [{"image_id": image_id} for image_id, _ in images])
        insert_descriptions(session, {id_: decoded[sha256].description for id_, sha256 in images})
    return {sha256 for _, sha256 in images}
