"""The one place that says what a change makes stale, and queues the jobs that mend it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, or_, select
from sqlalchemy.orm import Session

from calliindex.services.pipeline.models import FINDER, HAND, TRAITS, feature_version
from calliindex.settings import Settings
from calliindex.store import changes, queue, versions
from calliindex.store.changes import Consumer
from calliindex.store.features import by_model
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Character, ImagePrediction, Label, Page, Prediction
from calliindex.store.sql import chunked
from calliindex.store.styles import restyle
from calliindex.store.versions import Derived
from calliindex.vocabulary import JobState


@dataclass
class Stale:
    """Gathers the effects of one transaction's changes, each as a set of ids."""

    undescribed: set[int] = field(default_factory=set)
    unenrolled: set[int] = field(default_factory=set)
    rearranged: set[int] = field(default_factory=set)
    """Pages whose annotations have been deleted."""
    recounted: set[int] = field(default_factory=set)
    """Images whose main text has gained or lost characters, or whose page has been cut."""
    pages: set[int] = field(default_factory=set)
    """Those whose main text has changed, and with it their embedding."""
    read: set[int] = field(default_factory=set)
    """Those of them that have been read since."""
    works: set[int] = field(default_factory=set)
    characters: set[int] = field(default_factory=set)
    asides: set[int] = field(default_factory=set)
    """Those that the index must look at again, as main text and as anything else."""
    examples: set[int] = field(default_factory=set)
    sift: set[int] = field(default_factory=set)
    unpredicted: set[int] = field(default_factory=set)
    """Characters whose prediction no longer applies."""
    predictions: set[int] = field(default_factory=set)
    """Images."""
    transcribed: set[int] = field(default_factory=set)
    """Characters that others may have to be read by, or no longer."""
    unread: set[int] = field(default_factory=set)
    """Pages with a new glyph."""

    def find_again(self, page: Page) -> None:
        page.found_by = None
        self.undescribed.add(page.id)

    def describe_again(self, page: Page) -> None:
        page.encoded_by = None
        self.undescribed.add(page.id)

    def removed(self, characters: Iterable[Character]) -> None:
        """These have lost their features, or are about to be deleted."""
        for one in characters:
            if one.is_encoded:
                self.encoded(one, has_new_embedding=True)
            one.is_encoded, one.point_count = False, 0

    def encoded(self, one: Character, has_new_embedding: bool) -> None:
        if one.is_example:
            self.sift.add(one.id)
        if has_new_embedding:
            self._redrawn(one)
            self.asides.update([] if one.is_main else [one.id])
            self.unpredicted.add(one.id)
            self.unread.add(one.page_id)
            self.transcribed.update([one.id] if one.text else [])
            one.assign(example_id=None, example_text=None, example_cosine=None)
            if one.is_example:
                self.examples.add(one.id)
            if one.writer_id:
                self.unenrolled.add(one.page_id)

    def regrouped(self, one: Character) -> None:
        """It has joined or left the main text."""
        self._redrawn(one)
        self.asides.add(one.id)

    def _redrawn(self, one: Character) -> None:
        self.characters.add(one.id)
        self.pages.add(one.page_id)
        self.read.discard(one.page_id)
        self.predictions.add(one.image_id)

    def restyled(self, one: Character) -> None:
        """Its label has changed, or its work, which says whose votes count in full."""
        self.unpredicted.add(one.id)
        self.predictions.add(one.image_id)

    def retaught(self, one: Character) -> None:
        """It has become an example, or ceased to be, or is now one of another style or work."""
        self.examples.add(one.id)
        self.sift.add(one.id)

    def promoted(self, one: Character) -> None:
        """It has become an example, and so needs the SIFT points and textures that others lack."""
        if not one.point_count:
            self.undescribed.add(one.page_id)

    def queue(self, session: Session) -> None:
        for ids in chunked(sorted(self.unpredicted)):
            session.connection().execute(delete(Prediction).where(Prediction.character_id.in_(ids)))
            restyle(session, Character.id.in_(ids))
        is_any_told = select(exists().where(Character.text.is_not(None)))
        unread = self.unread if self.unread and session.scalar(is_any_told) else set()
        recorded = {
            Consumer.CHARACTER: (self.characters, JobKind.INDEX_SIMILAR),
            Consumer.ASIDE: (self.asides, JobKind.INDEX_SIMILAR),
            Consumer.PAGE: (self.pages, JobKind.INDEX_SIMILAR),
            Consumer.WORK: (self.works, JobKind.INDEX_SIMILAR),
            Consumer.EXAMPLE: (self.examples, JobKind.INDEX_SIMILAR),
            Consumer.SIFT: (self.sift, JobKind.REFILTER),
            Consumer.VERDICT: (self.unpredicted, JobKind.CLASSIFY),
            Consumer.PREDICTION: (self.predictions, JobKind.CLASSIFY),
            Consumer.TRANSCRIPTION: (self.transcribed, JobKind.REREAD),
            Consumer.READING: (unread, JobKind.REREAD),
        }
        queue.request(session, JobKind.DESCRIBE, self.undescribed)
        queue.request(session, JobKind.ENROL, self.unenrolled)
        for consumer, (keys, _) in recorded.items():
            changes.record(session, consumer, sorted(keys))
        wanted = {kind for keys, kind in recorded.values() if keys}
        if self.examples:  # Each job asks for the next too, but not with this one's priority.
            wanted |= {JobKind.TEACH, JobKind.CLASSIFY}
        for kind in filter(wanted.__contains__, JobKind):  # One order, so that none deadlocks.
            queue.request(session, kind)


def before_deletion(session: Session, image_ids: Iterable[int]) -> None:
    stale, ids = Stale(), list(image_ids)
    stale.removed(session.scalars(select(Character).where(Character.image_id.in_(ids))))
    stale.works.update(
        filter(None, session.scalars(select(Label.work_id).where(Label.image_id.in_(ids))))
    )
    stale.predictions.clear()
    stale.unpredicted.clear()
    stale.unread.clear()
    enrolled, stale.unenrolled = stale.unenrolled, set()
    session.flush()
    if enrolled:
        after_enrolment(session)
    stale.queue(session)


def after_enrolment(session: Session) -> None:
    """Call this with every change to the enrolled samples, so no query uses an older model."""
    versions.advance(session, Derived.WRITERS)
    queue.request(session, JobKind.FIT_WRITERS)


def after_removal(session: Session) -> None:
    versions.advance(session, Derived.REMOVALS)
    after_enrolment(session)
    for kind in (JobKind.REFILTER, JobKind.INDEX_SIMILAR, JobKind.SCRUB):
        queue.request(session, kind)


def undescribed(settings: Settings) -> Select[int]:
    """The pages with features of another version, less those that have been given up."""
    return select(Page.id).where(
        _other_than(Page.encoded_by, feature_version(settings)),
        ~queue.has_job(JobKind.DESCRIBE, Page.id, JobState.FAILED),
    )


def request_descriptions(session: Session, settings: Settings) -> None:
    """Open jobs are left alone: asking again would lock and rewrite every one of their rows."""
    unasked = select(Page.id).where(~queue.has_job(JobKind.DESCRIBE, Page.id))
    for column, version in (Page.found_by, FINDER), (Page.encoded_by, feature_version(settings)):
        queue.request(session, JobKind.DESCRIBE, unasked.where(_other_than(column, version)))
        queue.request(session, JobKind.DESCRIBE, unasked.where(column.is_(None)))


def request_samples(session: Session) -> None:
    """For every page whose writer's samples lack the present network's traits."""
    lacking = select(Character.page_id).where(
        Character.writer_id.is_not(None),
        exists().where(by_model(HAND)),
        ~exists().where(by_model(TRAITS)),
        ~queue.has_job(JobKind.ENROL, Character.page_id),
    )
    queue.request(session, JobKind.ENROL, lacking.distinct())


def request_predictions(session: Session, model: str) -> None:
    """For every image whose prediction another model made."""
    outdated = select(ImagePrediction.image_id).where(_other_than(ImagePrediction.model, model))
    if session.scalar(select(outdated.exists())):
        theirs = select(Character.id).where(Character.image_id.in_(outdated))
        changes.record(session, Consumer.VERDICT, theirs)
        changes.record(session, Consumer.PREDICTION, outdated)
        queue.request(session, JobKind.CLASSIFY)


def _other_than(column: Any, version: str) -> ColumnElement[bool]:
    """As two ranges, which an index can answer without reading the rows that are up to date."""
    return or_(column < version, column > version)
