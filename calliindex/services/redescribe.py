"""The redescribe job: describe stored originals again, after the features have changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError
from calliindex.services.budget import within_budget
from calliindex.services.context import Context
from calliindex.services.descriptions import Decoded, describe_original, insert_descriptions
from calliindex.services.feature_version import feature_version
from calliindex.store import queue
from calliindex.store.models import Character, Image, JobKind, Label, Page
from calliindex.store.queue import Outcome
from calliindex.vocabulary import JobState


@dataclass(frozen=True)
class Batch:
    decoded: dict[int, Decoded]
    outcomes: dict[int, Outcome]


def prepare(context: Context, image_ids: Sequence[int]) -> Batch:
    with context.database.read() as session:
        rows = session.execute(
            select(Image.id, Image.sha256, Label.character)
            .join(Label)
            .where(Image.id.in_(image_ids), Image.described_by != feature_version(context.settings))
        ).all()
    batch = Batch({}, {row.id: queue.DEFERRED for row in rows})
    for image_id, sha256, text in within_budget(rows):
        del batch.outcomes[image_id]
        try:
            batch.decoded[image_id] = describe_original(context, sha256, text)
        except BadInputError as error:
            batch.outcomes[image_id] = Outcome(JobState.FAILED, str(error))
    return batch


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    present = session.scalars(
        select(Image.id).where(Image.id.in_(batch.decoded)).order_by(Image.id).with_for_update()
    ).all()
    if present:
        # The new characters get new ids, so the library sees every old one go.
        session.execute(delete(Character).where(Character.image_id.in_(present)))
        session.execute(delete(Page).where(Page.image_id.in_(present)))
        session.execute(
            update(Image), [{"id": id_, **batch.decoded[id_].columns} for id_ in present]
        )
        insert_descriptions(session, {id_: batch.decoded[id_].description for id_ in present})
    unlabelled = select(Label.image_id).where(Label.image_id.in_(present), Label.style.is_(None))
    queue.request(session, JobKind.CLASSIFY, unlabelled)
    queue.request(session, JobKind.REFILTER)
    queue.request(session, JobKind.INDEX_SIMILAR)
    return batch.outcomes
