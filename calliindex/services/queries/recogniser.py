"""Naming the style of a file, by any method, from one version of the library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from calliindex.containers import Box, Character, Segmentation
from calliindex.errors import EmptyLibraryError
from calliindex.services.context import Context
from calliindex.services.indexes.examples import StoredExamples, open_examples
from calliindex.services.indexes.sift.library import OpenLibrary, open_library
from calliindex.services.pipeline.encode import describe_file
from calliindex.services.pipeline.models import (
    embedding_version,
    glyph_model,
    matching_settings,
    sift_model,
)
from calliindex.services.pipeline.outputs import encoding_from, points_from, texture_from
from calliindex.settings import Settings
from calliindex.store.features import by_model
from calliindex.store.models import DeclaredStyle, Example, Feature, LibraryEntry
from calliindex.style.fusion import Fusion
from calliindex.style.published.vote import Verdict, VoteRule
from calliindex.style.summary import Summary, combine
from calliindex.style.texture import TextureLibrary
from calliindex.vocabulary import Layout, Role, StyleMethod

_EMPTY = (
    "The library is empty; add labelled images with `calliindex enqueue`, or use --method auto."
)


@dataclass(frozen=True)
class CharacterAnswer:
    page: int
    box: Box
    """x, y, width and height in upright pixels."""
    style: str | None
    confidence: float


@dataclass(frozen=True)
class Seal:
    page: int
    box: Box


@dataclass(frozen=True)
class PageAnswer:
    page: int
    layout: Layout
    style: str | None
    confidence: float
    mixed: dict[str, int]


@dataclass(frozen=True)
class StyleAnswer(Summary):
    characters: list[CharacterAnswer] = field(default_factory=list)
    """The main text, in reading order."""
    captions: list[CharacterAnswer] = field(default_factory=list)
    seals: list[Seal] = field(default_factory=list)
    pages: list[PageAnswer] = field(default_factory=list)


@dataclass(frozen=True)
class Recogniser:
    settings: Settings
    classify: Callable[[Sequence[Character]], list[Verdict]]
    examples: StoredExamples | None
    library: OpenLibrary | None = None
    """That of the SIFT points, which the default method does not open."""
    added_styles: Sequence[str] = ()
    """Those that have a score even when nothing votes for them."""
    method: StyleMethod = StyleMethod.AUTO

    @classmethod
    def load(cls, context: Context, method: StyleMethod = StyleMethod.AUTO) -> "Recogniser":
        with context.database.read() as session:
            index = open_examples(context, session)
            examples = StoredExamples(index, context.database.read, True) if index else None
            if method == StyleMethod.AUTO:
                is_taught = exists().where(Example.style == DeclaredStyle.name)
                added = select(DeclaredStyle.name).where(is_taught).order_by(DeclaredStyle.name)
                return cls(
                    context.settings,
                    lambda found: Fusion(examples).classify(
                        encoding_from(one.features[embedding_version()] for one in found)
                    ),
                    examples,
                    added_styles=session.scalars(added).all(),
                )
            library = open_library(session, context.settings, or_earlier=context.is_refreshed)
            if library is None:
                raise EmptyLibraryError(_EMPTY)
            # A question is described as the library was, until its next version replaces it.
            settings = matching_settings(library.version.described_by, context.settings)
            if settings is None:
                raise EmptyLibraryError(
                    "The library is from another encoder; run `calliindex reindex --wait`."
                )
            if method in (StyleMethod.GABOR, StyleMethod.GIST):
                texture = _texture(session, method)
                return cls(
                    settings,
                    lambda found: texture.classify(
                        [texture_from(one.features[glyph_model(method)]) for one in found]
                    ),
                    examples,
                    library,
                    method=method,
                )
        if not (sift := library.sift):
            raise EmptyLibraryError(_EMPTY)
        return cls(
            settings,
            lambda found: sift.classify(
                [points_from(one.features[sift_model(settings)]) for one in found],
                vote_rule(settings),
            ),
            examples,
            library,
            method=method,
        )

    def answer(self, data: bytes, layout: Layout = Layout.AUTO) -> StyleAnswer:
        return self.answer_pages(describe_file(data, self.settings, layout, self.method))

    def answer_pages(self, pages: Sequence[Segmentation]) -> StyleAnswer:
        """One answer for all the pages, as of one work."""
        judged = [(self._judge(one, Role.MAIN), self._judge(one, Role.CAPTION)) for one in pages]
        main, captions = ([page[part] for page in judged] for part in (0, 1))
        whole = combine(list(chain(*main)), list(chain(*captions)))
        for style in self.added_styles if whole.scores else ():
            whole.scores.setdefault(style, 0.0)
        return StyleAnswer(
            **vars(whole),
            characters=_answers(pages, Role.MAIN, main),
            captions=_answers(pages, Role.CAPTION, captions),
            seals=[
                Seal(number, region.box)
                for number, page in enumerate(pages, start=1)
                for region in page.regions
                if region.role == Role.STAMP
            ],
            pages=[
                PageAnswer(
                    number,
                    Layout.PAGE if page.is_cut else Layout.CHARACTER,
                    summary.style,
                    summary.confidence,
                    summary.mixed,
                )
                for number, (page, summary) in enumerate(
                    zip(pages, starmap(combine, judged), strict=True), start=1
                )
            ],
        )

    def _judge(self, page: Segmentation, role: Role) -> list[Verdict]:
        characters = page.having(role)
        return self.classify(characters) if characters else []


def vote_rule(settings: Settings) -> VoteRule:
    return VoteRule(settings.vote_k, settings.vote_threshold)


def _answers(
    pages: Sequence[Segmentation], role: Role, verdicts: Sequence[Sequence[Verdict]]
) -> list[CharacterAnswer]:
    return [
        CharacterAnswer(number, one.box, verdict.style, verdict.confidence)
        for number, (page, own) in enumerate(zip(pages, verdicts, strict=True), start=1)
        for one, verdict in zip(page.having(role), own, strict=True)
    ]


def _texture(session: Session, feature: str) -> TextureLibrary:
    rows = session.execute(
        select(LibraryEntry.style, Feature.data)
        .join(Feature, by_model(glyph_model(feature), character_id=LibraryEntry.character_id))
        .order_by(LibraryEntry.rank)
    ).all()
    if not rows:
        raise EmptyLibraryError(_EMPTY)
    return TextureLibrary([texture_from(blob) for _, blob in rows], [s for s, _ in rows])
