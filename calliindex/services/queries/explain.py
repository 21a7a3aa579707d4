"""Drawing a style answer, and the evidence for it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from PIL import Image, ImageDraw, ImageFont, ImageOps
from sqlalchemy import select

from calliindex.containers import Character
from calliindex.errors import EmptyLibraryError
from calliindex.imaging.decode import Pixels, decode
from calliindex.imaging.drawing import Mark, Tile, annotate, contact_sheet
from calliindex.imaging.ink import Glyph
from calliindex.services.catalogue.pictures import character_pixels
from calliindex.services.context import Context
from calliindex.services.pipeline.encode import recipe_of
from calliindex.services.pipeline.find import find, read_pages, vouched
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from, guesses_from
from calliindex.services.queries import typefaces
from calliindex.services.queries.recogniser import (
    CharacterAnswer,
    Recogniser,
    StyleAnswer,
    vote_rule,
)
from calliindex.store import models
from calliindex.style.published import sift
from calliindex.vocabulary import Layout, Role, StyleMethod

CHOSEN_AMONG = 300
"""The first characters of the main text."""
_CHARACTERS_EXPLAINED = 6
_EXAMPLES_SHOWN = 4
_MOST_OWN = 200  # Of a picture's own characters, that can come before its nearest other examples.
_TYPE_NOTE = "Those marked type are from fonts. They are not calligraphy, and had no vote."
_LINE = 22  # Pixels.


@dataclass(frozen=True)
class Example:
    id: int
    image: str
    page: int
    style: str
    likeness: float


@dataclass(frozen=True)
class Evidence:
    answer: CharacterAnswer
    ink: Pixels
    voters: list[tuple[float, float, str | None]]
    """x and y in `ink`, and the style that each point voted for, if it did."""
    examples: list[Example]
    typeset: list[typefaces.Typeset]
    """The likest character that we have in type: in this one's style, and then in its rivals."""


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
    context: Context,
    recogniser: Recogniser,
    characters: Sequence[Character],
    answer: StyleAnswer,
    own: Collection[int] = (),
) -> list[Evidence]:
    """Some of the main text's first `characters`, each beside type and labelled examples.

    `own` is the ids of the library's characters that are these very ones.
    """
    if not characters:
        return []
    published = _sift_recogniser(context, recogniser)
    found = []
    for at, likest in _most_like_type(characters, answer.style):
        one, said = characters[at], answer.characters[at]
        faces = sorted(typefaces.faces(), key=lambda s: (s != said.style, -answer.scores.get(s, 0)))
        found.append(
            Evidence(
                said,
                255 - one.glyph.ink // 2,
                _voters(published, one.glyph),
                list(islice(_examples(context, recogniser, one, own), _EXAMPLES_SHOWN)),
                [typefaces.faces()[style][likest] for style in faces],
            )
        )
    return found


def explanation(
    context: Context, recogniser: Recogniser, data: bytes, answer: StyleAnswer, layout: Layout
) -> Image.Image:
    """The evidence as one picture, from the first page that has a main text."""
    pages = (
        vouched(find(pixels, layout), pixels, layout).having(Role.MAIN)
        for number, pixels in enumerate(read_pages(data, context.settings), start=1)
        if answer.characters and number == answer.characters[0].page
    )
    rows = []
    for one in evidence(context, recogniser, next(pages, [])[:CHOSEN_AMONG], answer):
        style = one.answer.style
        tiles = [Tile(one.ink, f"{style} {one.answer.confidence:.2f}", style, one.voters)]
        tiles += [Tile(decode(t.png), f"{t.style}, type", t.style) for t in one.typeset]
        with context.database.read() as session:
            tiles += [
                Tile(pixels, f"{near.style}, likeness {near.likeness:.2f}", near.style)
                for near in one.examples
                if (pixels := character_pixels(session, near.id)) is not None
            ]
        rows.append(tiles)
    return _with_credits(contact_sheet(rows, list(answer.scores)))


def _most_like_type(characters: Sequence[Character], style: str | None) -> list[tuple[int, str]]:
    """The places of those that have the likest type, each with a different character of it."""
    shapes = guesses_from(one.features[embedding_version()] for one in characters).shapes
    chosen: dict[str, int] = {}
    for at, (likest, _) in sorted(
        enumerate(typefaces.nearest(shapes, style)), key=lambda one: -one[1][1]
    ):
        chosen.setdefault(likest, at)
    return sorted((at, likest) for likest, at in islice(chosen.items(), _CHARACTERS_EXPLAINED))


def _with_credits(sheet: Image.Image) -> Image.Image:
    lines = [_TYPE_NOTE, *(f"{style}: {credit}" for style, credit in typefaces.CREDITS.items())]
    larger = ImageOps.expand(sheet, (0, 0, 0, _LINE * (len(lines) + 1)), "white")
    draw, font = ImageDraw.Draw(larger), ImageFont.load_default(16)
    for row, line in enumerate(lines):
        draw.text((8, sheet.height + _LINE * (row + 0.5)), line, "black", font)
    return larger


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


def _examples(
    context: Context, recogniser: Recogniser, character: Character, own: Collection[int]
) -> Iterator[Example]:
    if not recogniser.examples:
        return
    hand = encoding_from([character.features[embedding_version()]]).embeddings
    near = recogniser.examples.nearest(hand, _EXAMPLES_SHOWN + min(len(own), _MOST_OWN))
    query = select(models.Character.id, models.Image.sha256, models.Character.page)
    query = query.join(models.Image).where(models.Character.id.in_(near.ids[0].tolist()))
    with context.database.read() as session:
        places = {row.id: row for row in session.execute(query) if row.id not in own}
    for id_, style, cosine in zip(near.ids[0], near.styles[0], near.cosines[0], strict=True):
        if place := places.get(int(id_)):
            yield Example(place.id, place.sha256, place.page, str(style), float(cosine))
