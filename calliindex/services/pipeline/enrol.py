"""The enrol job: store the writer features of a page's characters that have a writer."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import exists, or_, select, update
from sqlalchemy.orm import Session, aliased

from calliindex.containers import Box
from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.services.annotations import current
from calliindex.services.context import Context
from calliindex.services.pipeline import outputs, staleness
from calliindex.services.pipeline.budget import within_budget
from calliindex.services.pipeline.models import ENROLMENT_FAMILIES, HAND, TRAITS
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.services.pipeline.specimens import stored_marks
from calliindex.store import features
from calliindex.store.models import Character, Feature, Label, Model, Page
from calliindex.store.queue import DEFERRED, Outcome
from calliindex.vocabulary import NO_WRITING, JobState
from calliindex.writer.features import Features, extract


@dataclass(frozen=True)
class Batch:
    pages: list[int]
    samples: dict[tuple[int, Box], Features]
    """By character, and the box that it had."""
    outcomes: dict[int, Outcome]


def prepare(context: Context, page_ids: Sequence[int]) -> Batch:
    batch = Batch([], {}, dict.fromkeys(page_ids, DEFERRED))
    for page_id, decode in within_budget(decoders(context, page_ids)):
        del batch.outcomes[page_id]
        batch.pages.append(page_id)
        try:
            if cause := _extract(context, page_id, decode, batch):
                batch.outcomes[page_id] = Outcome(JobState.FAILED, cause)
        except BadInputError as error:
            batch.outcomes[page_id] = Outcome(JobState.FAILED, f"not enrolled: {error}")
    return batch


@within_memory()
def _extract(
    context: Context, page_id: int, decode: Callable[[], Pixels], batch: Batch
) -> str | None:
    """Adds the samples that the page lacks. Returns why, if its text names none of them."""
    other = aliased(Page)
    with context.database.read() as session:
        page = session.get(Page, page_id)
        if page is None or page.found_by is None:  # Describing it will ask again.
            return None
        written = (
            select(Character).filter_by(page_id=page_id).where(Character.writer_id.is_not(None))
        )
        characters = session.scalars(written).all()
        models = features.models_held(session, [one.id for one in characters])
        held = {id_ for id_, names in models.items() if names >= {HAND, TRAITS}}
        is_all_there_is = session.scalar(
            select(
                exists().where(Label.image_id == page.image_id, Label.writer_id.is_not(None))
                & ~exists().where(other.image_id == page.image_id, other.id != page_id)
            )
        )
    count = len(held)
    if lacking := [one for one in characters if one.id not in held]:
        marks = stored_marks(fitted(decode(), page), page, lacking)
        for one, found in zip(lacking, extract(marks), strict=True):
            if found:
                batch.samples[one.id, one.box] = found
                count += 1
    if not count and is_all_there_is:
        raise BadInputError(NO_WRITING)
    if count and page.misfit and not any(one.text for one in characters):
        return f"enrolled as unknown characters, as {page.misfit}"
    return None


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    everything = [*batch.pages, *batch.outcomes]
    pages = dict(
        session.execute(select(Page.id, Page.image_id).where(Page.id.in_(everything))).all()
    )
    current.lock_labels(session, set(pages.values()))
    layouts = {HAND: outputs.layout_of(outputs.PACKED), TRAITS: outputs.layout_of(outputs.TRAITS)}
    ids, new = features.register(session, layouts), {}
    characters = session.scalars(select(Character).where(Character.page_id.in_(batch.pages))).all()
    for one in characters:
        if one.writer_id and (sample := batch.samples.get((one.id, one.box))):
            new[one.id, ids[HAND]] = sample.packed
            new[one.id, ids[TRAITS]] = sample.traits.tobytes()
    any_version = or_(*map(Model.name.startswith, ENROLMENT_FAMILIES))
    replaced = {id_ for id_, _ in new} | {one.id for one in characters if not one.writer_id}
    features.discard(session, replaced, Feature.model_id.in_(select(Model.id).where(any_version)))
    features.put(session, new)
    stamped = update(Page).where(Page.id.in_(batch.pages))
    session.execute(stamped.values(enrolment=secrets.randbits(31)))
    staleness.after_enrolment(session)
    return {id_: outcome for id_, outcome in batch.outcomes.items() if id_ in pages}
