"""The third step, and the classify job: from stored features to predictions, many at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, exists, func, insert, select
from sqlalchemy.orm import Session

from calliindex.services.annotations import current
from calliindex.services.context import Context
from calliindex.services.indexes.examples import WORK, StoredExamples, open_examples
from calliindex.services.pipeline.backlog import outdated_pages
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from
from calliindex.services.pipeline.verdicts import ITS_STYLE, STORED_VERDICT, stored_verdict
from calliindex.store import changes, queue
from calliindex.store.changes import Consumer
from calliindex.store.features import by_model
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import (
    Character,
    Feature,
    ImagePrediction,
    Label,
    Page,
    Prediction,
    Task,
)
from calliindex.store.queue import Outcome
from calliindex.store.sql import chunked
from calliindex.store.styles import restyle
from calliindex.style import fusion
from calliindex.style.published.vote import Verdict
from calliindex.style.summary import Summary, combine, combine_by_role

_CHARACTERS_A_BATCH = 10_000
"""To predict, and again to sum up: a few seconds and a few megabytes."""
_IMAGES_A_BATCH = 2000
_IS_UNLABELLED = and_(Character.is_encoded, Character.style.is_(None))


@dataclass(frozen=True)
class Batch:
    changes: list[int]
    is_all: bool
    verdicts: dict[int, Verdict]
    """By character."""
    touched: set[int]
    """The images of those characters, and the ones that the changes named."""
    summaries: dict[int, Summary | None]
    """For some of these. One that has a style of its own needs none."""
    earlier_models: dict[int, str]
    """For those whose sum still rests on an earlier encoder's predictions."""


def model_name() -> str:
    """Names `auto`, for the record of a prediction."""
    return f"{embedding_version()} fusion-{fusion.VERSION}"


def prepare(context: Context, _: Sequence[int] = ()) -> Batch:
    with context.database.read() as session:
        characters = changes.newest(session, Consumer.VERDICT, _CHARACTERS_A_BATCH)
        images = changes.newest(session, Consumer.PREDICTION, _IMAGES_A_BATCH)
        wanted, has_room = set(characters.values()), len(characters) < _CHARACTERS_A_BATCH
        if has_room:  # No change is left that could name these, as after a repair.
            theirs = select(Character.id).where(Character.image_id.in_(images.values()))
            lacking = theirs.where(_is_unpredicted()).limit(_CHARACTERS_A_BATCH)
            wanted.update(session.scalars(lacking))
        rows = _unlabelled(session, sorted(wanted))
        verdicts = _classify(context, session, rows)
        touched = list(dict.fromkeys([*images.values(), *(row.image_id for row in rows)]))
        made = Counter(row.image_id for row in rows)
        summaries = _sum_up(session, touched[:_IMAGES_A_BATCH], verdicts, made)
        is_behind = outdated_pages(context.settings).where(
            Page.image_id == ImagePrediction.image_id
        )
        earlier = select(ImagePrediction.image_id, ImagePrediction.model).where(
            ImagePrediction.image_id.in_(summaries), is_behind.exists()
        )
        models = dict(session.execute(earlier).all())
    is_all = has_room and len(wanted) < _CHARACTERS_A_BATCH and len(images) < _IMAGES_A_BATCH
    return Batch([*characters, *images], is_all, verdicts, set(touched), summaries, models)


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    connection = session.connection()
    for ids in chunked(sorted(batch.touched)):
        present = [label.image_id for label in current.lock_labels(session, ids)]
        summed = {id_: batch.summaries[id_] for id_ in present if id_ in batch.summaries}
        connection.execute(delete(ImagePrediction).where(ImagePrediction.image_id.in_(summed)))
        if rows := [
            _image_row(id_, summary, batch.earlier_models.get(id_, model_name()))
            for id_, summary in summed.items()
            if summary
        ]:
            connection.execute(insert(ImagePrediction), rows)
    for ids in chunked(list(batch.verdicts)):
        connection.execute(delete(Prediction).where(Prediction.character_id.in_(ids)))
        still = session.scalars(select(Character.id).where(Character.id.in_(ids), _IS_UNLABELLED))
        if rows := [_character_row(id_, batch.verdicts[id_]) for id_ in still]:
            connection.execute(insert(Prediction), rows)
        restyle(session, Character.id.in_(ids))
    for ids in chunked(list(batch.summaries)):
        restyle(session, Character.image_id.in_(ids))
    changes.drop(session, batch.changes)
    postponed = batch.touched - batch.summaries.keys()
    changes.record(session, Consumer.PREDICTION, sorted(postponed))
    if postponed or not batch.is_all:
        queue.request(session, JobKind.CLASSIFY)
    return {}


def _is_unpredicted() -> ColumnElement[bool]:
    has_features = exists().where(by_model(embedding_version()))
    return and_(_IS_UNLABELLED, ~exists().where(ITS_STYLE), has_features)


def _unlabelled(session: Session, character_ids: Sequence[int]) -> list[Any]:
    query = (
        select(Character.id, Character.image_id, WORK, Feature.data)
        .join(Label, Label.image_id == Character.image_id)
        .join(Feature, by_model(embedding_version()))
        .where(_IS_UNLABELLED)
    )
    queries = (query.where(Character.id.in_(ids)) for ids in chunked(character_ids))
    return [row for one in queries for row in session.execute(one)]


def _classify(context: Context, session: Session, rows: Sequence[Any]) -> dict[int, Verdict]:
    if not rows:
        return {}
    # An earlier index would lack some of the table's examples.
    index = open_examples(replace(context, is_refreshed=False), session)
    examples = StoredExamples(index, lambda: nullcontext(session)) if index else None
    encoding = encoding_from(row.data for row in rows)
    verdicts = fusion.Fusion(examples).classify(encoding, [row.work for row in rows])
    return {row.id: verdict for row, verdict in zip(rows, verdicts, strict=True)}


def _sum_up(
    session: Session, image_ids: Sequence[int], verdicts: Mapping[int, Verdict], made: Counter[int]
) -> dict[int, Summary | None]:
    """As many of the images as fit a batch, from these verdicts and the stored ones.

    `made` counts the verdicts by image. A book that lacks more than that is left for later.
    """
    counts = (
        select(Label.image_id, Label.style)
        .add_columns(func.count(Character.id), func.count().filter(_is_unpredicted()))
        .outerjoin(Character, (Character.image_id == Label.image_id) & Label.style.is_(None))
        .where(Label.image_id.in_(image_ids))
        .group_by(Label.image_id)
    )
    unlabelled = {id_: rest for id_, style, *rest in session.execute(counts) if style is None}
    summaries: dict[int, Summary | None] = dict.fromkeys(set(image_ids) - unlabelled.keys())
    sizes = {id_: size for id_, (size, lacking) in unlabelled.items() if lacking <= made[id_]}
    order = [id_ for id_ in image_ids if id_ in sizes]
    before = accumulate((sizes[id_] for id_ in order), initial=0)
    chosen = [id_ for id_, total in zip(order, before, strict=False) if total < _CHARACTERS_A_BATCH]
    summaries |= dict.fromkeys(chosen, combine([]))
    rows = session.execute(
        select(Character.id, Character.image_id, Character.role, *STORED_VERDICT)
        .outerjoin(Prediction, ITS_STYLE)
        .where(Character.image_id.in_(chosen), Character.is_encoded)
        .order_by(Character.image_id, Character.page, Character.position)
    )
    for image_id, own in groupby(rows, lambda row: row.image_id):
        summaries[image_id] = combine_by_role(
            (row.role, verdicts.get(row.id) or stored_verdict(row)) for row in own
        )
    return summaries


def _image_row(image_id: int, summary: Summary, model: str) -> dict[str, Any]:
    second, first = sorted([0.0, 0.0, *summary.scores.values()])[-2:]
    return {"image_id": image_id, "margin": first - second, "model": model} | vars(summary)


def _character_row(character_id: int, verdict: Verdict) -> dict[str, Any]:
    about = {"character_id": character_id, "task": Task.STYLE.value, "value": verdict.style}
    return about | {"confidence": verdict.confidence, "scores": verdict.scores}
