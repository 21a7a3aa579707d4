"""Deriving each character's style, writer and text from the labels that cover it.

The narrowest label wins: the character's, its region's, its page's, its image's. The last two cover
the main text only.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from calliindex.containers import CROP_UP_TO
from calliindex.services.annotations.aligning import Fit, Glyph, fit
from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.staleness import Stale
from calliindex.store import features
from calliindex.store.models import Annotation, Character, Feature, Model, Origin
from calliindex.transcription import layout_for
from calliindex.vocabulary import STYLES, Field, StyleMethod

_FIRM = 0.7
"""The confidence from which the shipped model's answer is no longer called uncertain."""
_BASELINES = (Model.name.contains(f"-{one}") for one in StyleMethod if one != StyleMethod.AUTO)
_OF_EXAMPLES = Feature.model_id.in_(select(Model.id).where(or_(*_BASELINES)))
"""The features that only examples keep, of any version."""


@dataclass(frozen=True)
class Whole:
    """What an image's pages need to know of it."""

    said: Mapping[str, Annotation]
    has_more_pages: bool
    is_in_another_work: bool
    is_cut_throughout: bool
    fit: Fit
    """Of a book's one text, on all its pages."""


@dataclass(frozen=True)
class _Scope:
    said: Mapping[str, Annotation]
    members: Sequence[Character]
    is_alone: bool
    """Whether it is one character, whose label is then taken as given."""


def cover(
    session: Session, pages: Sequence[PageRows], wholes: Mapping[int, Whole], stale: Stale
) -> None:
    styles: dict[Character, tuple[Annotation | None, bool]] = {}
    for rows in pages:
        whole = wholes[rows.page.image_id]
        scopes = _scopes(rows, whole)
        styles |= dict.fromkeys(rows.characters, (None, True))
        writers: dict[Character, int | None] = dict.fromkeys(rows.characters)
        for scope in scopes:
            if label := scope.said.get(Field.STYLE):
                styles |= dict.fromkeys(scope.members, (label, scope.is_alone))
            if writer := scope.said.get(Field.WRITER):
                writers |= dict.fromkeys(scope.members, writer.writer_id)
        _set_hands(rows, writers, *_texts(session, rows, whole, scopes), stale)
        text = rows.said_of(rows.page).get(Field.TEXT) or whole.said.get(Field.TEXT)
        if (layout := layout_for(text.value if text else None)) != rows.page.layout:
            rows.page.layout = layout.value
            stale.find_again(rows.page)
        elif _may_be_a_doubted_crop(rows, scopes) and rows.page.id not in stale.pages:
            stale.find_again(rows.page)
    _set_styles(session, styles, wholes, stale)


def _may_be_a_doubted_crop(rows: PageRows, scopes: Sequence[_Scope]) -> bool:
    """A style or a writer vouches for a small picture in which no writing was found."""
    page = rows.page
    is_empty = page.found_by and not rows.characters and max(page.width, page.height) <= CROP_UP_TO
    return bool(is_empty) and any(
        scope.said.keys() & {Field.STYLE, Field.WRITER} for scope in scopes
    )


def _set_styles(
    session: Session,
    styles: Mapping[Character, tuple[Annotation | None, bool]],
    wholes: Mapping[int, Whole],
    stale: Stale,
) -> None:
    """`styles` gives each character's label, and whether that covers it alone."""
    # A person who has looked at one character and named its style is not asked again.
    checked = [
        one.id
        for one, (said, is_alone) in styles.items()
        if said and said.value in STYLES and not (is_alone and said.origin == Origin.CORRECTED)
    ]
    opinions, demoted = _opinions(session, checked), []
    for one, (said, is_alone) in styles.items():
        style, opinion = said.value if said else None, opinions.get(one.id)
        is_disputed = bool(opinion and opinion[0] != style and opinion[1] >= _FIRM)
        other, firmness = opinion if opinion and is_disputed else (None, None)
        is_example = bool(style) and one.is_encoded and (is_alone or not is_disputed)
        is_altered = style != one.style or wholes[one.image_id].is_in_another_work
        if style != one.style or (is_altered and not style):
            stale.restyled(one)
        if is_example != one.is_example or (is_example and is_altered):
            stale.retaught(one)
        if is_example and not one.is_example:
            stale.promoted(one)
        if not is_example and (one.is_example or one.point_count):
            demoted.append(one.id)
            one.point_count = 0
        one.assign(style=style, is_example=is_example, disputed_as=other, disputed_by=firmness)
    features.discard(session, demoted, _OF_EXAMPLES)


def _scopes(rows: PageRows, whole: Whole) -> list[_Scope]:
    """The widest first."""
    present = sorted(
        (one for one in rows.characters if one.is_present), key=lambda one: one.position
    )
    main = [one for one in present if one.is_main]
    scopes = [
        _Scope(whole.said, main, len(main) == 1 and not whole.has_more_pages),
        _Scope(rows.said_of(rows.page), main, len(main) == 1),
    ]
    for region in rows.regions:
        if said := rows.said_of(region):
            members = [one for one in present if one.region_id == region.id]
            scopes.append(_Scope(said, members, len(members) == 1))
    return scopes + [_Scope(said, [one], True) for one in present if (said := rows.said_of(one))]


def _texts(
    session: Session, rows: PageRows, whole: Whole, scopes: Sequence[_Scope]
) -> tuple[dict[Character, str | None], str | None]:
    """Each character's text, and the first transcription that disagrees with its characters."""
    texts: dict[Character, str | None] = dict.fromkeys(rows.characters)
    misfit, number = None, rows.page.number
    for scope in scopes:
        if Field.TEXT not in scope.said or (scope is scopes[0] and not whole.is_cut_throughout):
            continue
        if scope is scopes[0] and whole.has_more_pages:
            found = whole.fit
        else:
            glyphs = [Glyph(one.id, number, one.text, one.reading) for one in scope.members]
            found = fit(session, scope.said[Field.TEXT].value, glyphs, number)
        if scope is scopes[1]:
            misfit = None  # The page's own text takes the place of the image's.
        misfit = misfit or found.misfits.get(number)
        texts |= {one: found.names.get(one.id) for one in scope.members}
    return texts, misfit


def _set_hands(
    rows: PageRows,
    writers: Mapping[Character, int | None],
    texts: Mapping[Character, str | None],
    misfit: str | None,
    stale: Stale,
) -> None:
    for one in rows.characters:
        is_changed = (one.writer_id, one.text, rows.page.misfit) != (
            writers[one],
            texts[one],
            misfit,
        )
        if is_changed and (one.writer_id or writers[one]):
            stale.unenrolled.add(one.page_id)
        if one.text != texts[one]:
            stale.transcribed.add(one.id)
        one.assign(writer_id=writers[one], text=texts[one])
    rows.page.assign(misfit=misfit)


def _opinions(session: Session, character_ids: Sequence[int]) -> dict[int, tuple[str, float]]:
    """The shipped model's own, which no label has swayed."""
    if not character_ids:
        return {}
    import numpy as np

    from calliindex.services.pipeline.outputs import encoding_from

    stored = features.read(session, embedding_version(), character_ids)
    encoding = encoding_from(stored.values())
    chances = np.exp(encoding.log_probabilities) * encoding.writing[:, None]
    return {
        id_: (STYLES[row.argmax()], float(row.max()))
        for id_, row in zip(stored, chances, strict=True)
    }
