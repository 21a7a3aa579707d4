"""The second step: from characters to their features. Ingestion and queries share it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, Character, Segmentation
from calliindex.errors import within_memory
from calliindex.imaging import page
from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink import Glyph, find_ink, find_inks
from calliindex.imaging.turning import turned
from calliindex.networks.glyph import consult
from calliindex.services.pipeline import outputs
from calliindex.services.pipeline.find import find, read_pages, vouched
from calliindex.services.pipeline.models import embedding_version, glyph_model, sift_model
from calliindex.settings import Settings
from calliindex.style import texture
from calliindex.style.published import sift
from calliindex.vocabulary import Layout, Role, SiftRecipe, StyleMethod


@dataclass(frozen=True)
class Encoder:
    name: str
    record: np.dtype[np.void]
    encode: Callable[[Sequence[Glyph]], Iterable[bytes]]
    """A stored row for each glyph."""


def encoders(settings: Settings) -> dict[StyleMethod, Encoder]:
    """Every character has the first one's row. The others are for examples, and for questions."""
    recipe = recipe_of(settings)

    def style(glyphs: Sequence[Glyph]) -> list[bytes]:
        return outputs.encoding_rows(consult([one.ink for one in glyphs]))

    def points(glyphs: Sequence[Glyph]) -> list[bytes]:
        return [sift.describe(glyph, recipe).astype("u1").tobytes() for glyph in glyphs]

    def textures(method: StyleMethod, glyphs: Sequence[Glyph]) -> list[bytes]:
        describe = texture.gabor if method == StyleMethod.GABOR else texture.gist
        return [describe(glyph).astype("<f2").tobytes() for glyph in glyphs]

    return {
        StyleMethod.AUTO: Encoder(embedding_version(), outputs.ENCODING, style),
        StyleMethod.SIFT: Encoder(sift_model(settings), outputs.SIFT, points),
    } | {
        method: Encoder(glyph_model(method), outputs.TEXTURE, partial(textures, method))
        for method in (StyleMethod.GABOR, StyleMethod.GIST)
    }


def recipe_of(settings: Settings) -> sift.Recipe:
    return sift.LITERAL if settings.sift_recipe == SiftRecipe.LITERAL else sift.DEFAULT


def picture_of(pixels: Pixels, box: Box, is_framed: bool, turn: float) -> Pixels:
    """Upright. A framed character is all that its picture shows, so its box need not be trusted."""
    return turned(pixels if is_framed else page.crop(pixels, page.Cell(box)), turn)


def inked(pixels: Pixels, box: Box, is_framed: bool, turn: float) -> Character:
    """Its glyph is None if there is no ink in the box."""
    return Character(
        box, find_ink(pixels, turn) if is_framed else find_inks(pixels, [box], turn)[0]
    )


def encode(characters: Sequence[Character], wanted: Iterable[Encoder]) -> None:
    """Give each character that has ink the features that it lacks."""
    for one in wanted:
        if lacking := [c for c in characters if c.glyph and one.name not in c.features]:
            for character, row in zip(lacking, one.encode([c.glyph for c in lacking]), strict=True):
                character.features[one.name] = row


@within_memory()
def describe_file(
    data: bytes,
    settings: Settings,
    layout: Layout = Layout.AUTO,
    method: StyleMethod = StyleMethod.AUTO,
    is_vouched: bool = False,
) -> list[Segmentation]:
    """Find every page of a file that is not stored, and encode it for `auto` and this method."""
    pages, known = [], encoders(settings)
    for pixels in read_pages(data, settings):
        found = find(pixels, layout)
        pages.append(found := vouched(found, pixels, layout) if is_vouched else found)
        encode(found.characters, [known[StyleMethod.AUTO], known[method]])
        for character in found.characters:
            character.glyph = None  # A book's would add up, and only the features are needed.
    return pages


def hand_of(pages: Sequence[Segmentation]) -> NDArray[np.float32] | None:
    """The embedding of the main text, if there is any."""
    main = [one.features[embedding_version()] for page in pages for one in page.having(Role.MAIN)]
    return outputs.mean_hand(outputs.encoding_from(main).embeddings) if main else None
