"""From a questioned file to the writer features of its characters."""

from collections.abc import Iterator

from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.services.pipeline.encode import picture_of
from calliindex.services.pipeline.find import find, read_pages, vouched
from calliindex.settings import Settings
from calliindex.vocabulary import NO_WRITING, Layout, Role
from calliindex.writer.features import Features, extract


def read_features(data: bytes, settings: Settings, layout: Layout) -> list[Features]:
    """The main text's characters, in reading order."""
    return [features for _, features in read_samples(data, settings, layout)]


def read_samples(
    data: bytes, settings: Settings, layout: Layout
) -> Iterator[tuple[Pixels, Features]]:
    """As `read_features`, with the picture that each came from."""
    has_writing = False
    with within_memory():
        for pixels in read_pages(data, settings):
            found = vouched(find(pixels, layout), pixels, layout)
            for character in found.having(Role.MAIN):
                picture = picture_of(pixels, character.box, not found.is_cut, found.turn)
                if features := extract(picture, framed=not found.is_cut):
                    has_writing = True
                    yield picture, features
    if not has_writing:
        raise BadInputError(NO_WRITING)
