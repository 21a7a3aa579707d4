"""Reading a file that is not stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from calliindex.containers import Box, Segmentation
from calliindex.services.annotations.readings import read_examples
from calliindex.services.catalogue.cache import remembered
from calliindex.services.context import Context
from calliindex.services.pipeline.encode import describe_file
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.text.examples import Examples
from calliindex.text.reading import Alternative, read
from calliindex.vocabulary import UNREAD, Layout, Role

DOUBTFUL_BELOW = 0.7
"""A reading's confidence."""


@dataclass(frozen=True)
class ReadCharacter:
    page: int
    line: int
    """From 1 on each page, in reading order."""
    box: Box
    text: str
    """□ if it cannot be read."""
    confidence: float
    alternatives: list[Alternative]
    role: str


@dataclass(frozen=True)
class TextAnswer:
    text: str
    """The main text, with a line break after each line."""
    characters: list[ReadCharacter]
    """The main text's."""
    asides: list[ReadCharacter]
    """Those of colophons, notes and captions."""


def read_file_text(context: Context, data: bytes, layout: Layout) -> TextAnswer:
    pages = describe_file(data, context.settings, layout, is_vouched=True)
    return read_as_taught(context, pages)


def read_as_taught(context: Context, pages: Sequence[Segmentation]) -> TextAnswer:
    """With what the library's transcriptions teach."""
    return read_pages(pages, remembered(context.database, read_examples, read_examples))


def read_pages(pages: Sequence[Segmentation], examples: Examples | None = None) -> TextAnswer:
    text, main, asides = "", [], []
    for number, page in enumerate(pages, start=1):
        line_number = 0
        for region in page.regions:
            guesses = guesses_from(one.features[embedding_version()] for one in region.characters)
            readings = iter(read(guesses, examples.nearest(guesses) if examples else ()))
            for line in region.lines:
                line_number += 1
                found = [
                    ReadCharacter(
                        *(number, line_number, one.box, reading.text or UNREAD),
                        *(reading.confidence, reading.alternatives, region.role.value),
                    )
                    for one, reading in zip(line.characters, readings, strict=False)
                ]
                if region.role == Role.MAIN:
                    text += "".join(one.text for one in found) + "\n"
                    main += found
                else:
                    asides += found
    return TextAnswer(text, main, asides)
