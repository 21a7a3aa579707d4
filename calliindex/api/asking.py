"""Questions about style, and similar search. They store nothing."""

from collections.abc import Sequence
from contextlib import nullcontext

from PIL.Image import Image

from calliindex.api.arguments import Input, choice, count
from calliindex.api.base import Base
from calliindex.api.notebook import ShownHits
from calliindex.errors import BadInputError, naming
from calliindex.services.catalogue.works import WorkAnswer, require_work
from calliindex.services.queries.recogniser import Recogniser, StyleAnswer
from calliindex.services.queries.similar import Hits, checked_filters, similar_to_file
from calliindex.vocabulary import NO_WRITING, Layout, Level, StyleMethod


class Asking(Base):
    def style(
        self, image: Input, *more: Input, method: str = "auto", layout: str = "auto"
    ) -> StyleAnswer:
        """Name the script style of a character or a page, or of several images as one work."""
        recogniser = Recogniser.load(self._context, choice(StyleMethod, method))
        cutting, pages = choice(Layout, layout), []
        for number, one in enumerate((image, *more), start=1):
            with naming(f"image {number}") if more else nullcontext():
                pages += recogniser.describe(self._read(one), cutting)
        return recogniser.answer_pages(pages)

    def mark(self, image: Input, *, method: str = "auto", layout: str = "auto") -> list[Image]:
        """A copy of each page with its boxes and styles, as from `query style --annotate`."""
        from calliindex.services.queries.explain import annotated_pages

        data = self._read(image)
        answer = self.style(data, method=method, layout=layout)
        return list(annotated_pages(self._context, data, answer))

    def explain(self, image: Input, *, method: str = "auto", layout: str = "auto") -> Image:
        """The voting points and the nearest examples, as from `query style --explain`."""
        from calliindex.services.queries.explain import explanation

        recogniser = Recogniser.load(self._context, choice(StyleMethod, method))
        data, cutting = self._read(image), choice(Layout, layout)
        answer = recogniser.answer_pages(recogniser.describe(data, cutting))
        if answer.style is None:
            raise BadInputError(NO_WRITING)
        return explanation(self._context, recogniser, data, answer, cutting)

    def work(self, title: str) -> WorkAnswer:
        """The style of a stored work's main text, and of each of its colophons."""
        return require_work(self._context, title)

    def similar(
        self,
        image: Input,
        *,
        top: int = 10,
        level: str = "auto",
        style: str | None = None,
        writer: str | None = None,
        source: str | None = None,
        exclude_works: Sequence[str] = (),
        other_works: bool = False,
        layout: str = "auto",
    ) -> Hits:
        """Find characters, pages or works in a like hand, best first."""
        hits = similar_to_file(
            self._context,
            self._read(image),
            choice(Level, level),
            count(top),
            checked_filters(self._context, style, writer, source, exclude_works),
            other_works,
            choice(Layout, layout),
        )
        return ShownHits(self._context, hits)
