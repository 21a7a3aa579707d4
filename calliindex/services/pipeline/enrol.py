"""The enrol job: store the writer features of a page's characters that have a writer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased

from calliindex.containers import Box
from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.services.annotations import current
from calliindex.services.context import Context
from calliindex.services.pipeline import outputs, staleness
from calliindex.services.pipeline.budget import within_budget
from calliindex.services.pipeline.encode import picture_of
from calliindex.services.pipeline.models import HAND
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.store import features
from calliindex.store.models import Character, Feature, Label, Model, Page
from calliindex.store.queue import DEFERRED, Outcome
from calliindex.vocabulary import NO_WRITING, JobState
from calliindex.writer.features import extract


@dataclass(frozen=True)
class Batch:
    pages: list[int]
    samples: dict[tuple[int, Box], bytes]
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
    """Adds the samples that the page lacks. Returns any fault in its transcription."""
    other = aliased(Page)
    with context.database.read() as session:
        page = session.get(Page, page_id)
        if page is None or page.found_by is None:  # Describing it will ask again.
            return None
        written = (
            select(Character).filter_by(page_id=page_id).where(Character.writer_id.is_not(None))
        )
        characters = session.scalars(written).all()
        held = features.read(session, HAND, [one.id for one in characters])
        is_all_there_is = session.scalar(
            select(
                exists().where(Label.image_id == page.image_id, Label.writer_id.is_not(None))
                & ~exists().where(other.image_id == page.image_id, other.id != page_id)
            )
        )
    count = len(held)
    if lacking := [one for one in characters if one.id not in held]:
        pixels = fitted(decode(), page)
        for one in lacking:
            is_framed = one.is_framed(page)
            if found := extract(picture_of(pixels, one.box, is_framed, page.turn), is_framed):
                batch.samples[one.id, one.box] = found.to_bytes()
                count += 1
    if not count and is_all_there_is:
        raise BadInputError(NO_WRITING)
    # A transcription that does not fit would misname every character after the slip.
    return f"enrolled as unknown characters, as {page.misfit}" if count and page.misfit else None


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    everything = [*batch.pages, *batch.outcomes]
    pages = dict(
        session.execute(select(Page.id, Page.image_id).where(Page.id.in_(everything))).all()
    )
    current.lock_labels(session, set(pages.values()))
    model_id = features.register(session, {HAND: outputs.layout_of(outputs.PACKED)})[HAND]
    characters = session.scalars(select(Character).where(Character.page_id.in_(batch.pages))).all()
    new = {
        (one.id, model_id): batch.samples[one.id, one.box]
        for one in characters
        if one.writer_id and (one.id, one.box) in batch.samples
    }
    any_hand = Feature.model_id.in_(select(Model.id).where(Model.name.startswith("hand-")))
    nobodys = [one.id for one in characters if not one.writer_id]
    features.discard(session, nobodys + [id_ for id_, _ in new], any_hand)
    features.put(session, new)
    staleness.after_enrolment(session)
    return {id_: outcome for id_, outcome in batch.outcomes.items() if id_ in pages}
