"""Telling a person's text in a file from a machine's."""

from difflib import SequenceMatcher

from calliindex.interchange.layout import MODEL_LABELLED, Element, Line, Mark
from calliindex.interchange.safe_xml import printable
from calliindex.transcription import split_characters
from calliindex.vocabulary import UNREAD

Names = list[str | None]


def typed(element: Element) -> str:
    return element.text.replace("☐", UNREAD)  # Either is typed for what cannot be read.


def characters_of(element: Element) -> Names:
    return split_characters(typed(element))


def is_edited(element: Element) -> bool:
    """Whether its text has changed since we wrote it."""
    exported = element.marks.get(Mark.EXPORTED)
    return exported is not None and characters_of(element) != split_characters(printable(exported))


def is_unsure(element: Element) -> bool:
    """OCR gives its text a confidence. People give none, or their editor gives 1."""
    return element.confidence is not None and element.confidence < 1


def by_people(element: Element, is_checked: bool) -> Names:
    """Its characters, with None for each that a machine read, unless a person has checked them."""
    names = characters_of(element)
    if is_checked:
        return names
    if Mark.EXPORTED not in element.marks:
        return [None] * len(names) if is_unsure(element) else names
    exported = split_characters(printable(element.marks[Mark.EXPORTED]))
    flags = element.marks.get(Mark.READ, str(int(element.marks.get(Mark.ORIGIN) == MODEL_LABELLED)))
    for before, now in _unchanged(exported, names):
        if flags[before : before + 1] != "0":
            names[now] = None
    return names


def glyph_texts(line: Line, is_checked: bool) -> Names | None:
    """What people say each glyph is. None if the line's text tells, but has another count."""
    texts = [next(iter(by_people(glyph, is_checked)), None) for glyph in line.glyphs]
    if not is_edited(line) and (not line.text or any(glyph.text for glyph in line.glyphs)):
        return texts
    shown = characters_of(line)
    if shown == [name for glyph in line.glyphs for name in characters_of(glyph)]:
        return texts
    if len(shown) != len(texts):
        return None
    # Most editors change a line's text and leave its glyphs as they were.
    return [
        own if is_edited(glyph) else name
        for glyph, own, name in zip(line.glyphs, texts, by_people(line, is_checked), strict=True)
    ]


def _unchanged(before: Names, now: Names) -> list[tuple[int, int]]:
    """The places, before and now, of the characters that an edit left alone."""
    blocks = SequenceMatcher(None, before, now).get_matching_blocks()
    pairs = [(a + step, b + step) for a, b, size in blocks for step in range(size)]
    return pairs + [(at, at) for at, (a, b) in enumerate(zip(before, now, strict=False)) if a == b]
