"""The part of the glyph network's opinion that is stored, and from which styles are named."""

from collections.abc import Sequence

from calliindex.imaging.ink import Glyph
from calliindex.networks.glyph import Opinions, consult
from calliindex.style.encoding import Encoding


def encode(glyphs: Sequence[Glyph]) -> Encoding:
    return encoding_of(consult([glyph.ink for glyph in glyphs]))


def encoding_of(opinions: Opinions) -> Encoding:
    return Encoding(opinions.styles, opinions.writing, opinions.hands)
