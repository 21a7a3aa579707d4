"""From a page's characters, stored or just found, to their writer features."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from calliindex import containers
from calliindex.containers import Segmentation
from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.imaging.ink import find_ink, find_inks
from calliindex.services.pipeline.encode import picture_of
from calliindex.services.pipeline.find import find, read_pages, vouched
from calliindex.settings import Settings
from calliindex.store.models import Character, Page
from calliindex.vocabulary import NO_WRITING, Layout, Role, WriterMethod
from calliindex.writer.features import Features, Mark, extract

Sample = tuple[Callable[[], Pixels], Features]
"""A call that draws a character, and its features."""


def read_samples(
    data: bytes, settings: Settings, layout: Layout, method: WriterMethod = WriterMethod.AUTO
) -> Iterator[Sample]:
    """The main text's characters in reading order."""
    has_writing = False
    with within_memory():
        for pixels, found in found_pages(data, settings, layout):
            marks = found_marks(pixels, found, found.having(Role.MAIN))
            described = extract(marks, published=method != WriterMethod.AUTO)
            for mark, features in zip(marks, described, strict=True):
                if features:
                    has_writing = True
                    yield mark.picture, features
    if not has_writing:
        raise BadInputError(NO_WRITING)


def found_pages(
    data: bytes, settings: Settings, layout: Layout
) -> Iterator[tuple[Pixels, Segmentation]]:
    """To ask who wrote something is to vouch that it is writing."""
    for pixels in read_pages(data, settings):
        yield pixels, vouched(find(pixels, layout), pixels, layout)


def found_marks(
    pixels: Pixels, found: Segmentation, characters: Sequence[containers.Character]
) -> list[Mark]:
    is_framed = not found.is_cut
    return [
        Mark(
            cache(partial(picture_of, pixels, one.box, is_framed, found.turn)),
            one.glyph and one.glyph.ink,
            is_framed,
        )
        for one in characters
    ]


def stored_marks(pixels: Pixels, page: Page, characters: Sequence[Character]) -> list[Mark]:
    cut = [one for one in characters if not one.is_framed(page)]
    glyphs = dict(zip(cut, find_inks(pixels, [one.box for one in cut], page.turn), strict=True))
    marks = []
    for one in characters:
        is_framed = one not in glyphs
        glyph = find_ink(pixels, page.turn) if is_framed else glyphs[one]
        picture = cache(partial(picture_of, pixels, one.box, is_framed, page.turn))
        marks.append(Mark(picture, glyph.ink if glyph else None, is_framed))
    return marks
