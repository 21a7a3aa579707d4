"""Reading an image, and searching the library by what it says."""

from collections.abc import Mapping

from calliindex.api.arguments import Input, choice
from calliindex.api.base import Base
from calliindex.api.notebook import Gallery
from calliindex.services.exports.collage import CollagePicture, as_asked, collage_png
from calliindex.services.queries.dictionary.collage import Source, assemble, sources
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

    def collage(
        self,
        text: str,
        *,
        writer: str | None = None,
        work: str | None = None,
        style: str | None = None,
        use: Mapping[int, int] | None = None,
        horizontal: bool = False,
        length: int | None = None,
    ) -> CollagePicture:
        """A text in one writer's or work's characters. `use` gives an id by place, from 1."""
        filters = named_filters(self._context, style, writer, work)
        collage = as_asked(assemble(self._context, text, filters, use, horizontal, length))
        return CollagePicture(collage.places, collage_png(self._context, collage))

    def collage_sources(self, text: str, *, style: str | None = None) -> list[Source]:
        """Writers and works, by how much of a text they have."""
        return sources(self._context, text, named_filters(self._context, style).style)
