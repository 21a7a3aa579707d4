"""Reviewing many doubts at once. Each answer is a change of its own, and stands or falls alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from sqlalchemy import select

from calliindex.errors import BadInputError, UsageError
from calliindex.services.annotations import corrections, edits, review
from calliindex.services.annotations.corrections import ConflictError
from calliindex.services.annotations.names import work_named
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.annotations.targets import resolve_all
from calliindex.services.catalogue.transcript import Boxed, read_transcript
from calliindex.services.context import Context
from calliindex.services.queries.text import DOUBTFUL_BELOW
from calliindex.store.models import Character, Image, Label
from calliindex.vocabulary import Field, Role, target_name

_BY_HAND = [Role.MAIN.value, Role.COLOPHON.value, Role.NOTE.value]
_NEIGHBOURS = 3


@dataclass(frozen=True)
class DoubtfulReading:
    image: str
    character: Boxed
    before: str
    after: str
    """Its neighbours in the text."""
    seen: int


@dataclass(frozen=True)
class DoubtfulStyle:
    doubt: review.Doubt
    seen: int


@dataclass(frozen=True)
class Answer:
    image: str
    characters: list[int]
    """With none, it is about the image's style."""
    seen: int
    value: str


@dataclass
class Saved:
    changes: list[int] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def doubtful_readings(
    context: Context, top: int, after: int = 0, work: str | None = None
) -> list[DoubtfulReading]:
    """In the order of their ids, which keeps a page's together."""
    query = select(Character.page_id, Image.sha256, Character.id).join(Image)
    query = query.where(Character.id > after, Character.is_present, Character.text.is_(None))
    query = query.where(Character.reading_confidence < DOUBTFUL_BELOW, Character.role.in_(_BY_HAND))
    if work:
        its_images = select(Label.image_id).where(Label.work_id == work_named(work))
        query = query.where(Character.image_id.in_(its_images))
    doubts = []
    with context.database.read() as session:
        found = session.execute(query.order_by(Character.id).limit(top)).all()
        for (page_id, sha256), own in groupby(found, lambda row: row[:2]):
            for rows in next(load_pages(session, [page_id]), []):
                seen = edits.latest_annotation(session, rows.page.image_id)
                characters, _ = read_transcript(session, rows)
                texts = [one.text for one in characters]
                places = {one.id: at for at, one in enumerate(characters)}
                for at in (places[row.id] for row in own if row.id in places):
                    before = "".join(texts[max(0, at - _NEIGHBOURS) : at])
                    after_it = "".join(texts[at + 1 :][:_NEIGHBOURS])
                    doubts.append(DoubtfulReading(sha256, characters[at], before, after_it, seen))
    return doubts


def doubtful_styles(context: Context, top: int, skip: int = 0) -> list[DoubtfulStyle]:
    doubts = review.doubts(context, skip + top)[skip:]
    images = select(Image.sha256, Image.id).where(Image.sha256.in_([one.image for one in doubts]))
    with context.database.read() as session:
        seen = {
            sha: edits.latest_annotation(session, id_) for sha, id_ in session.execute(images).all()
        }
    return [DoubtfulStyle(one, seen[one.image]) for one in doubts if one.image in seen]


def save(context: Context, name: Field, answers: Iterable[Answer]) -> Saved:
    def say(answer: Answer) -> int | None:
        names = [target_name(None, id_) for id_ in answer.characters] or [answer.image]
        targets = resolve_all(context, names, by_path=False)
        return edits.annotate(context, targets, {name: answer.value}, answer.seen).change

    return _each(partial(say, one) for one in answers)


def undo(context: Context, changes: Iterable[int]) -> Saved:
    def take_back(change: int) -> int:
        corrections.undo(context, change)
        return change

    return _each(partial(take_back, one) for one in sorted(changes, reverse=True))


def _each(acts: Iterable[Callable[[], int | None]]) -> Saved:
    saved = Saved()
    for act in acts:
        try:
            saved.changes += filter(None, [act()])
        except (BadInputError, ConflictError, UsageError) as error:
            saved.refusals.append(str(error))
    return saved
