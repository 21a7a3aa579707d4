"""Giving an image, a part of one, or a whole work its text, and reporting how that fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from calliindex.errors import UsageError
from calliindex.services.annotations import clashes, edits
from calliindex.services.annotations.aligning import (
    Disagreement,
    Fit,
    Glyph,
    Kind,
    fit,
    stored_glyphs,
)
from calliindex.services.annotations.targets import Target
from calliindex.services.catalogue.gallery import require_images
from calliindex.services.context import Context
from calliindex.sources.labelling import shown_name, tidy_transcription
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, Page
from calliindex.transcription import cut_before, split_characters
from calliindex.vocabulary import Field


@dataclass(frozen=True)
class Transcribed:
    """How one image's text fits it."""

    image: str
    path: str | None
    change: int | None
    """What `undo` takes. None if nothing was changed."""
    is_waiting: bool = False
    """Whether it has still to be cut, after which the text is put on it."""
    characters: int = 0
    placed: int = 0
    disagreements: list[Disagreement] = field(default_factory=list)


def transcribe(context: Context, target: Target, text: str, seen: int | None = None) -> Transcribed:
    """Of an image, a page or a region."""
    change = edits.annotate(context, [target], {Field.TEXT: _checked(text)}, seen).change
    with context.database.read() as session:
        return _report(session, target, text, change)


def transcribe_work(
    context: Context, title: str, text: str, seen: int | None = None
) -> list[Transcribed]:
    """Each image gets its own stretch of the text, as a change of its own."""
    text, name = _checked(text), shown_name(title)
    with context.database.read() as session:
        targets = list(map(Target, require_images(session, title)))
        if any(_is_waiting(session, one) for one in targets):
            raise UsageError(f'Some pages of "{name}" are not described; see `calliindex jobs`.')
        glyphs = {one: _glyphs(session, one) for one in targets}
        whole = fit(session, text, [one for own in glyphs.values() for one in own])
    if not (stretches := _stretches(text, glyphs, whole)):
        cause = next(iter(whole.misfits.values()), "too little of it is written there")
        raise UsageError(f'The text does not fit "{name}", so nothing was changed: {cause}.')
    if seen is not None:
        clashes.refuse_newer_texts(context, title, seen)
    changes = {
        target: edits.annotate(context, [target], {Field.TEXT: stretch}, seen).change
        for target, stretch in stretches.items()
    }
    with context.database.read() as session:
        return [_report(session, one, stretches.get(one), changes.get(one)) for one in targets]


def misfits(context: Context, target: Target) -> dict[int, str]:
    """By page number, where the texts of a target's pages disagree with them."""
    query = select(Page.number, Page.misfit).filter_by(image_id=target.image_id)
    query = query.filter_by(id=target.page_id) if target.page_id else query.order_by(Page.number)
    with context.database.read() as session:
        return {number: misfit for number, misfit in session.execute(query) if misfit}


def _checked(text: str) -> str:
    if not split_characters(text := tidy_transcription(text)):
        raise UsageError("That text has no characters, only punctuation.")
    return text


def _stretches(
    text: str, glyphs: Mapping[Target, Sequence[Glyph]], whole: Fit
) -> dict[Target, str]:
    """For the images that have a sure place in the text. Together they hold all of it."""
    places = {
        target: placed
        for target, own in glyphs.items()
        # A text of one character would make a whole page into one.
        if own and len(placed := _placed(own, whole)) >= min(len(own), 2)
    }
    cuts = [
        # Text in between goes to the later image only if that alone has glyphs left for it.
        places[one][-1] + 1
        if glyphs[one][-1].id in whole.places and glyphs[following][0].id not in whole.places
        else places[following][0]
        for one, following in pairwise(places)
    ]
    return dict(zip(places, cut_before(text, cuts), strict=False))


def _placed(glyphs: Sequence[Glyph], found: Fit) -> list[int]:
    return [found.places[one.id] for one in glyphs if one.id in found.places]


def _glyphs(session: Session, target: Target) -> list[Glyph]:
    if target.character_id:
        return stored_glyphs(session, Character.id == target.character_id)
    if target.region_id:
        on_page = Character.page_id == target.page_id
        return stored_glyphs(session, on_page, Character.region_id == target.region_id)
    scope = Character.page_id == target.page_id
    scope = scope if target.page_id else Character.image_id == target.image_id
    return stored_glyphs(session, scope, Character.is_main.is_(True))


def _is_waiting(session: Session, target: Target) -> bool:
    uncut = select(func.count()).where(Page.image_id == target.image_id, Page.found_by.is_(None))
    return bool(session.scalar(uncut.where(Page.id == target.page_id) if target.page_id else uncut))


def _report(session: Session, target: Target, text: str | None, change: int | None) -> Transcribed:
    named = select(Image.sha256, FIRST_PATH).filter_by(id=target.image_id)
    sha256, path = session.execute(named).one()
    if _is_waiting(session, target):
        return Transcribed(sha256, path, change, is_waiting=True)
    glyphs = _glyphs(session, target)
    number = session.get_one(Page, target.page_id).number if target.page_id else 1
    found = fit(session, text, glyphs, number)
    disagreements = list(found.disagreements)
    for page, own in groupby(glyphs, lambda one: one.page):
        numbered = list(enumerate(own, 1))
        left = [(at, one) for at, one in numbered if found.names.get(one.id, one.text) != one.text]
        if listed := left if text else numbered:
            ids = [one.id for _, one in listed]
            typed = "".join(found.names.get(id_) or "?" for id_ in ids) if text else ""
            read = "".join(one.reading or "?" for _, one in listed)
            kind = Kind.OVERRULED if text else Kind.EXTRA
            disagreements.append(Disagreement(kind, page, listed[0][0], ids, typed, read))
    disagreements.sort(key=lambda one: (one.page, one.position))
    return Transcribed(sha256, path, change, False, len(glyphs), len(found.places), disagreements)
