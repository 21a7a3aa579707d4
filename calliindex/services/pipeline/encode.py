"""The second step: from characters to their features. Ingestion and queries share it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calliindex.containers import Box, Character, Segmentation
from calliindex.errors import within_memory
from calliindex.imaging import page
from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink.glyph import Glyph, find_ink
from calliindex.services.pipeline import outputs
from calliindex.services.pipeline.find import find, read_pages
from calliindex.services.pipeline.models import embedding_version, glyph_model, sift_model
from calliindex.settings import Settings
from calliindex.style import encoder, texture
from calliindex.style.published import sift
from calliindex.vocabulary import Layout, Role, SiftRecipe


@dataclass(frozen=True)
class Encoder:
    name: str
    record: np.dtype[np.void]
    encode: Callable[[Sequence[Glyph]], Iterable[bytes]]
    """A stored row for each glyph."""


def encoders(settings: Settings) -> list[Encoder]:
    recipe = recipe_of(settings)

    def style(glyphs: Sequence[Glyph]) -> list[bytes]:
        return outputs.encoding_rows(encoder.encode(glyphs))

    def each(describe: Callable[[Glyph], NDArray[Any]], kind: str) -> Callable[..., list[bytes]]:
        return lambda glyphs: [describe(glyph).astype(kind).tobytes() for glyph in glyphs]

    return [
        Encoder(embedding_version(), outputs.ENCODING, style),
        Encoder(sift_model(settings), outputs.SIFT, each(lambda g: sift.describe(g, recipe), "u1")),
        Encoder(glyph_model("gabor"), outputs.TEXTURE, each(texture.gabor, "<f2")),
        Encoder(glyph_model("gist"), outputs.TEXTURE, each(texture.gist, "<f2")),
    ]


def recipe_of(settings: Settings) -> sift.Recipe:
    return sift.LITERAL if settings.sift_recipe == SiftRecipe.LITERAL else sift.DEFAULT


def picture_of(pixels: Pixels, box: Box, is_framed: bool) -> Pixels:
    """A framed character is all that its picture shows, so its box need not be trusted."""
    return pixels if is_framed else page.crop(pixels, page.Cell(box))


def inked(pixels: Pixels, box: Box, is_framed: bool) -> Character:
    """Its glyph is None if there is no ink in the box."""
    return Character(box, find_ink(picture_of(pixels, box, is_framed)))


def encode(characters: Sequence[Character], wanted: Sequence[Encoder]) -> None:
    """Give each character that has ink the features that it lacks."""
    for one in wanted:
        lacking = [each for each in characters if each.glyph and one.name not in each.features]
        for character, row in zip(lacking, one.encode([c.glyph for c in lacking]), strict=True):
            character.features[one.name] = row


@within_memory()
def describe_file(
    data: bytes, settings: Settings, layout: Layout = Layout.AUTO
) -> list[Segmentation]:
    """Find and encode every page of a file that is not stored."""
    pages = []
    for pixels in read_pages(data, settings):
        pages.append(found := find(pixels, layout))
        encode(found.characters, encoders(settings))
        for character in found.characters:
            character.glyph = None  # A book's would add up, and only the features are needed.
    return pages


def hand_of(pages: Sequence[Segmentation]) -> NDArray[np.float32] | None:
    """The embedding of the main text, if there is any."""
    main = [one.features[embedding_version()] for page in pages for one in page.having(Role.MAIN)]
    return outputs.mean_hand(outputs.encoding_from(main).embeddings) if main else None
