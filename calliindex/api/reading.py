"""Reading an image, and searching the library by what it says."""

from calliindex.api.arguments import Input, choice
from calliindex.api.base import Base
from calliindex.api.notebook import Gallery
from calliindex.services.queries.dictionary.hits import CharacterHit
from calliindex.services.queries.dictionary.instances import named_filters
from calliindex.services.queries.dictionary.search import find_picture, find_text
from calliindex.services.queries.text import TextAnswer, read_file_text
from calliindex.vocabulary import Layout


class Reading(Base):
    def text(self, image: Input, *, layout: str = "auto") -> TextAnswer:
        """Read a character or a page."""
        cutting = choice(Layout, layout)
        return read_file_text(self._context, self._read(image), cutting)

    def characters(
        self,
        text: str,
        *,
        style: str | None = None,
        writer: str | None = None,
        work: str | None = None,
        top: int | None = None,
        skip: int = 0,
    ) -> Gallery[CharacterHit]:
        """Every instance of a character or a phrase, the transcribed ones first."""
        filters = named_filters(self._context, style, writer, work)
        return Gallery(self._context, find_text(self._context, text, filters, top, skip))

    def characters_like(
        self,
        image: Input,
        *,
        style: str | None = None,
        writer: str | None = None,
        work: str | None = None,
        top: int | None = None,
        skip: int = 0,
    ) -> Gallery[CharacterHit]:
        """The character that a picture shows, in other hands."""
        filters = named_filters(self._context, style, writer, work)
        hits = find_picture(self._context, self._read(image), filters, top, skip)
        return Gallery(self._context, hits)
