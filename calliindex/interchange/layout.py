"""A page as PAGE and ALTO both describe it. Everything is in reading order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from calliindex.containers import Direction
from calliindex.transcription import split_characters
from calliindex.vocabulary import Role, fold

Outline = list[tuple[float, float]]
"""A polygon, in the units of its document's width and height."""
Marks = dict[str, str]
"""What we record beyond the standards, by `Mark`."""

CREATOR = "calliindex"
TRANSCRIBED, MODEL_LABELLED = "transcribed", "model-labelled"

_ROLE_WORDS = {
    Role.STAMP: ("stamp", "seal"),
    Role.COLOPHON: ("colophon",),
    Role.CAPTION: ("caption",),
    Role.NOTE: ("note", "margin", "header", "footer", "pagenumber", "numbering", "runningtitle"),
    Role.MAIN: ("main",),
}


class Mark(StrEnum):
    SAID = "said."
    """Before a field that a person gave this very thing. An empty value says that it has none."""
    IMAGE = "image."
    """The same, for the image that the page belongs to."""
    SHA256 = "sha256"
    PAGE = "page"
    COPY = "copySha256"
    """Of the picture beside the file, where that is not the original."""
    SIZE = "size"
    DELETED = "deleted"
    DELETED_REGIONS = "deletedRegions"
    FOUND = "found"
    """The finder's box."""
    FILLER = "filler"
    """A block that only holds lines: the rest of an interrupted region, or loose characters."""
    ORIGIN = "textOrigin"
    READ = "modelLabelled"
    """Which of a line's characters are the machine's, as a 1 or a 0 for each."""
    EXPORTED = "exported"
    """The text as it was written out, by which a later edit shows."""


@dataclass(kw_only=True)
class Element:
    outline: Outline
    text: str = ""
    confidence: float | None = None
    marks: Marks = field(default_factory=dict)


@dataclass(kw_only=True)
class Glyph(Element):
    pass


@dataclass(kw_only=True)
class Line(Element):
    glyphs: list[Glyph] = field(default_factory=list)
    direction: Direction | None = None


@dataclass(kw_only=True)
class Block(Element):
    role: Role | None = None
    direction: Direction | None = None
    lines: list[Line] = field(default_factory=list)


@dataclass(kw_only=True)
class Document:
    image_name: str
    width: float
    height: float
    """Both are 0 if the file does not say, and its coordinates are pixels."""
    number: int | None = None
    """Its place in a file of several pages."""
    marks: Marks = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    @property
    def lines(self) -> Iterator[Line]:
        return (line for block in self.blocks for line in block.lines)


def corners(x: float, y: float, width: float, height: float) -> Outline:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def bounds(outline: Outline) -> tuple[float, float, float, float]:
    xs, ys = zip(*outline, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def role_named(*names: str | None) -> Role | None:
    """From the first of these region types that implies one. Each project has its own names."""
    for name in map(fold, filter(None, names)):
        for role, words in _ROLE_WORDS.items():
            if any(word in name for word in words):
                return role
    return None


def with_words(line: Line, words: Sequence[Line]) -> list[Line]:
    """A line with its words' glyphs, or the words themselves if only some have glyphs."""
    for word in words:
        word.direction = line.direction
        if word.confidence is None:
            word.confidence = line.confidence
        # A line's only word is usually the line itself, and no character's box.
        is_one = len(words) > 1 and word.outline and len(split_characters(word.text)) == 1
        if is_one and not word.glyphs:
            word.glyphs = [Glyph(outline=word.outline, text=word.text)]
        if len(word.glyphs) == 1:  # Editors change the word's text, and ALTO's glyphs are short.
            (glyph,) = word.glyphs
            glyph.text = (word.text or glyph.text) if word.marks else (glyph.text or word.text)
            glyph.marks = glyph.marks or word.marks
        for glyph in word.glyphs:
            if glyph.confidence is None or word.confidence == 1:
                glyph.confidence = word.confidence
    written = [word for word in words if word.glyphs or split_characters(word.text)]
    line.text = line.text or "".join(word.text for word in words)
    if all(word.glyphs for word in written):
        line.glyphs = [glyph for word in written for glyph in word.glyphs]
    elif any(word.glyphs for word in written) and all(word.outline for word in written):
        return written
    if line.confidence is None:
        known = [word.confidence for word in written if word.confidence is not None]
        line.confidence = min(known, default=None)
    line.outline = line.outline or [point for word in words for point in word.outline]
    return [line]
