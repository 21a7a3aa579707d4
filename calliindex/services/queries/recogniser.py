"""Naming the style of a file, by any method, from one version of the library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from calliindex import containers
from calliindex.containers import Box, Direction, Region, Segmentation
from calliindex.errors import EmptyLibraryError
from calliindex.services.context import Context
from calliindex.services.indexes.examples import StoredExamples, open_examples
from calliindex.services.indexes.sift.library import OpenLibrary, open_library
from calliindex.services.pipeline.backlog import count_outdated
from calliindex.services.pipeline.encode import describe_file
from calliindex.services.pipeline.models import (
    embedding_version,
    glyph_model,
    matching_settings,
    sift_model,
)
from calliindex.services.pipeline.outputs import encoding_from, points_from, texture_from
from calliindex.settings import Settings
from calliindex.store.models import Character, DeclaredStyle, Example, Feature, Image, Model
from calliindex.style.fusion import Fusion
from calliindex.style.published.vote import Verdict, VoteRule
from calliindex.style.summary import UNCERTAIN_BELOW, Summary, combine, combine_by_role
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
    uncertain: bool
    role: Role


@dataclass(frozen=True)
class RegionAnswer:
    page: int
    role: Role
    box: Box
    direction: Direction
    characters: int
    style: str | None
    confidence: float
    uncertain: bool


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
    uncertain: bool
    turn: float
    """Degrees anticlockwise that would set its writing upright."""


@dataclass(frozen=True)
class StyleAnswer(Summary):
    characters: list[CharacterAnswer] = field(default_factory=list)
    """The main text, in reading order."""
    captions: list[CharacterAnswer] = field(default_factory=list)
    """All other writing, each character with its role."""
    seals: list[Seal] = field(default_factory=list)
    pages: list[PageAnswer] = field(default_factory=list)
    regions: list[RegionAnswer] = field(default_factory=list)
    outdated: int = 0
    """The library's pages whose labels had no say, because a new encoder has yet to reach them."""


@dataclass(frozen=True)
class _Judged:
    page: int
    region: Region
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Recogniser:
    settings: Settings
    classify: Callable[[Sequence[containers.Character]], list[Verdict]]
    examples: StoredExamples | None
    library: OpenLibrary | None = None
    """That of the SIFT points, which the default method does not open."""
    added_styles: Sequence[str] = ()
    """Those that have a score even when nothing votes for them."""
    method: StyleMethod = StyleMethod.AUTO
    outdated: int = 0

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
                    outdated=count_outdated(session, context.settings),
                )
            library = open_library(session, context.settings, or_earlier=context.is_refreshed)
            if library is None:
                raise EmptyLibraryError(_EMPTY)
            # A question is described as the library was, until its next version replaces it.
            settings = matching_settings(library.version.described_by, context.settings)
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

    def describe(self, data: bytes, layout: Layout = Layout.AUTO) -> list[Segmentation]:
        may_be_new_script = bool(self.added_styles) or self.method != StyleMethod.AUTO
        return describe_file(data, self.settings, layout, self.method, may_be_new_script)

    def answer(self, data: bytes, layout: Layout = Layout.AUTO) -> StyleAnswer:
        return self.answer_pages(self.describe(data, layout))

    def answer_pages(self, pages: Sequence[Segmentation]) -> StyleAnswer:
        """One answer for all the pages, as of one work."""
        by_page = [self._judge(number, page) for number, page in enumerate(pages, start=1)]
        regions = list(chain(*by_page))
        whole = _sum_up(regions)
        for style in self.added_styles if whole.scores else ():
            whole.scores.setdefault(style, 0.0)
        characters = [one for judged in regions for one in _character_answers(judged)]
        return StyleAnswer(
            **vars(whole),
            characters=[one for one in characters if one.role == Role.MAIN],
            captions=[one for one in characters if one.role != Role.MAIN],
            seals=[
                Seal(one.page, one.region.box) for one in regions if one.region.role == Role.STAMP
            ],
            pages=[
                _page_answer(number, pages[number - 1], _sum_up(own))
                for number, own in enumerate(by_page, start=1)
            ],
            regions=list(map(_region_answer, regions)),
            outdated=self.outdated,
        )

    def _judge(self, number: int, page: Segmentation) -> list[_Judged]:
        verdicts = iter(self.classify(page.characters) if page.characters else ())
        return [
            _Judged(number, region, list(islice(verdicts, len(list(region.characters)))))
            for region in page.regions
        ]


def vote_rule(settings: Settings) -> VoteRule:
    return VoteRule(settings.vote_k, settings.vote_threshold)


def _sum_up(regions: Sequence[_Judged]) -> Summary:
    return combine_by_role((one.region.role, each) for one in regions for each in one.verdicts)


def _page_answer(number: int, page: Segmentation, summed: Summary) -> PageAnswer:
    layout = Layout.PAGE if page.is_cut else Layout.CHARACTER
    return PageAnswer(
        number, layout, summed.style, summed.confidence, summed.mixed, summed.uncertain, page.turn
    )


def _region_answer(judged: _Judged) -> RegionAnswer:
    region, summed = judged.region, combine(judged.verdicts)
    place = judged.page, region.role, region.box, region.direction
    return RegionAnswer(
        *place, len(judged.verdicts), summed.style, summed.confidence, summed.uncertain
    )


def _character_answers(judged: _Judged) -> list[CharacterAnswer]:
    return [
        CharacterAnswer(
            judged.page,
            one.box,
            verdict.style,
            verdict.confidence,
            verdict.confidence < UNCERTAIN_BELOW,
            judged.region.role,
        )
        for one, verdict in zip(judged.region.characters, judged.verdicts, strict=True)
    ]


def _texture(session: Session, feature: str) -> TextureLibrary:
    """Of any version of the glyphs, so that every example votes while they are drawn anew."""
    rows = session.execute(
        select(Character.style, Feature.data)
        .join(Feature)
        .join(Model)
        .join(Image, Image.id == Character.image_id)
        .where(Character.is_example, Model.name.endswith(f"-{feature}"))
        .order_by(Image.sha256, Character.page, Character.position)
    ).all()
    if not rows:
        raise EmptyLibraryError(_EMPTY)
    return TextureLibrary([texture_from(blob) for _, blob in rows], [str(s) for s, _ in rows])
