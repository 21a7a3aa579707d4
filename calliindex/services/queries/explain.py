"""Drawing a style answer, and the evidence for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image

from calliindex.errors import EmptyLibraryError
from calliindex.imaging.decode import Pixels
from calliindex.imaging.drawing import Mark, Tile, annotate, contact_sheet
from calliindex.imaging.ink import Glyph
from calliindex.services.catalogue.pictures import character_pixels
from calliindex.services.context import Context
from calliindex.services.pipeline.encode import recipe_of
from calliindex.services.pipeline.find import find, read_pages, vouched
from calliindex.services.queries.recogniser import (
    CharacterAnswer,
    Recogniser,
    StyleAnswer,
    vote_rule,
)
from calliindex.style import encoder
from calliindex.style.published import sift
from calliindex.vocabulary import Layout, Role, StyleMethod

_CHARACTERS_EXPLAINED = 8
_EXAMPLES_SHOWN = 4


@dataclass(frozen=True)
class Example:
    pixels: Pixels
    style: str
    likeness: float


@dataclass(frozen=True)
class Evidence:
    answer: CharacterAnswer
    ink: Pixels
    voters: list[tuple[float, float, str | None]]
    """x and y in `ink`, and the style that each point voted for, if it did."""
    examples: list[Example]


def annotated_pages(context: Context, data: bytes, answer: StyleAnswer) -> Iterator[Image.Image]:
    for number, pixels in enumerate(read_pages(data, context.settings), start=1):
        marks = [_mark(one) for one in answer.characters + answer.captions if one.page == number]
        marks += [
            Mark(seal.box, "seal stamp", None) for seal in answer.seals if seal.page == number
        ]
        yield annotate(pixels, marks)


def _mark(one: CharacterAnswer) -> Mark:
    role = "" if one.role == Role.MAIN else f"{one.role}: "
    return Mark(one.box, f"{role}{one.style} {one.confidence:.2f}", one.style)


def evidence(
    context: Context, recogniser: Recogniser, data: bytes, answer: StyleAnswer, layout: Layout
) -> list[Evidence]:
    """The first characters, each with its voting points and its nearest labelled examples."""
    glyphs = (
        character.glyph
        for pixels in read_pages(data, context.settings)
        for character in vouched(find(pixels, layout), pixels, layout).having(Role.MAIN)
    )
    published = _sift_recogniser(context, recogniser)
    return [
        Evidence(
            one,
            255 - glyph.ink // 2,
            _voters(published, glyph),
            list(_examples(context, recogniser, glyph)),
        )
        for one, glyph in zip(answer.characters[:_CHARACTERS_EXPLAINED], glyphs, strict=False)
    ]


def explanation(
    context: Context, recogniser: Recogniser, data: bytes, answer: StyleAnswer, layout: Layout
) -> Image.Image:
    """The evidence as one picture."""
    rows = []
    for one in evidence(context, recogniser, data, answer, layout):
        style = one.answer.style
        rows.append(
            [Tile(one.ink, f"{style} {one.answer.confidence:.2f}", style, one.voters)]
            + [
                Tile(near.pixels, f"{near.style}, likeness {near.likeness:.2f}", near.style)
                for near in one.examples
            ]
        )
    return contact_sheet(rows, list(answer.scores))


def _sift_recogniser(context: Context, recogniser: Recogniser) -> Recogniser:
    """The default method has no points of its own, so it shows the published method's."""
    with suppress(EmptyLibraryError):
        return recogniser if recogniser.library else Recogniser.load(context, StyleMethod.SIFT)
    return recogniser


def _voters(recogniser: Recogniser, glyph: Glyph) -> list[tuple[float, float, str | None]]:
    if not (recogniser.library and recogniser.library.sift):
        return []
    library, rule = recogniser.library.sift, vote_rule(recogniser.settings)
    found = sift.locate(glyph, recipe_of(recogniser.settings))
    return [
        (x, y, library.styles[shares.argmax()] if shares.max() > rule.threshold else None)
        for (x, y), shares in zip(found.positions, library.poll(found.points, rule), strict=True)
    ]


def _examples(context: Context, recogniser: Recogniser, glyph: Glyph) -> Iterator[Example]:
    if not recogniser.examples:
        return
    near = recogniser.examples.nearest(encoder.encode([glyph]).embeddings, _EXAMPLES_SHOWN)
    with context.database.read() as session:
        for id_, style, cosine in zip(near.ids[0], near.styles[0], near.cosines[0], strict=True):
            if id_ >= 0 and (pixels := character_pixels(session, int(id_))) is not None:
                yield Example(pixels, str(style), float(cosine))
