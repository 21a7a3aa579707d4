"""Grouping pages and regions by hand, and giving a group a name."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from calliindex.containers import Box, around
from calliindex.errors import BadInputError, UsageError, naming, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.services.annotations import edits
from calliindex.services.annotations.edits import Edit
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.annotations.targets import Target
from calliindex.services.annotations.writers import require_somebody
from calliindex.services.catalogue.gallery import require_images
from calliindex.services.catalogue.held import Held
from calliindex.services.context import Context
from calliindex.services.pipeline.models import TRAITS
from calliindex.services.pipeline.pages import decoders, fitted
from calliindex.services.pipeline.specimens import found_marks, found_pages, stored_marks
from calliindex.sources.labelling import shown_name
from calliindex.store import features
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image, Page
from calliindex.vocabulary import NO_WRITING, Field, Layout, Role
from calliindex.writer.auto.grouping import group, runs
from calliindex.writer.auto.profile import Profiles, profile_of
from calliindex.writer.features import Features, Mark, extract

MOST_REGIONS = 2000
"""Every two are compared."""
_NOT_BY_HAND = (Role.CAPTION, Role.STAMP)

Traits = NDArray[np.float16]
"""A row for each character of a line that has ink."""
_seen = Held[Traits](64 * 2**20, seconds=600)
"""Naming a hand groups its work again, and so does each edit under the viewer's overlay."""


@dataclass(frozen=True)
class HandRegion:
    path: str | None
    image: str
    page: int
    box: Box
    role: str
    characters: int
    hand: int | None
    """Its group, from 1. None when there is too little writing to place it."""


@dataclass(frozen=True)
class Passage:
    """A region, or some of its lines where the hand changes within it."""

    path: str | None
    image: str
    page: int
    box: Box
    role: str
    characters: int
    profile: Profiles
    targets: list[Target] = field(default_factory=list)
    """What to label in order to enrol it, if it is stored."""
    character_ids: list[int] = field(default_factory=list)


Files = Sequence[tuple[str, Callable[[], bytes]]]
"""Each a name, and a call that reads it or raises `BadInputError`."""
Gathered = tuple[str, list[Passage] | BadInputError]


def gather(
    context: Context, work: str | None, files: Files, layout: Layout = Layout.AUTO
) -> Iterator[Gathered]:
    """The work's passages, and then each file's or why it has none."""
    if not (files or work):
        raise UsageError("Give some images, or a work.")
    if work:
        yield work, work_passages(context, work)
    for name, read in files:
        try:
            yield name, file_passages(context, name, read(), layout)
        except BadInputError as error:
            yield name, error


def gather_all(
    context: Context, work: str | None, files: Files, layout: Layout = Layout.AUTO
) -> list[Passage]:
    """Fails if any file does."""
    passages = []
    for name, own in gather(context, work, files, layout):
        if isinstance(own, BadInputError):
            with naming(name):
                raise own
        passages += own
    return passages


def file_passages(
    context: Context, path: str, data: bytes, layout: Layout = Layout.AUTO
) -> list[Passage]:
    """A file that the library has described is taken as it stands there, with people's edits."""
    sha256 = hashlib.sha256(data).hexdigest()
    with context.database.read() as session:
        pages = session.execute(
            select(Page.image_id, Page.found_by).join(Image).filter_by(sha256=sha256)
        ).all()
    if pages and layout == Layout.AUTO and all(found_by for _, found_by in pages):
        passages = list(_stored(context, pages[0].image_id, path))
    else:
        passages = list(_found(context, path, sha256, data, layout))
    if not passages:
        raise BadInputError(NO_WRITING)
    return passages


def work_passages(context: Context, title: str) -> list[Passage]:
    with context.database.read() as session:
        image_ids = require_images(session, title)
    passages = (one for id_ in image_ids for one in _stored(context, id_))
    with naming(shown_name(title)):
        return list(islice(passages, MOST_REGIONS + 1))


def page_passages(context: Context, image_id: int, number: int) -> list[Passage]:
    return list(_stored(context, image_id, number=number))


def group_hands(passages: Sequence[Passage]) -> list[HandRegion]:
    if len(passages) > MOST_REGIONS:
        raise UsageError(
            f"At most {MOST_REGIONS:,} regions can be grouped at once; give fewer images."
        )
    distinct = {(one.image, one.page, one.box): one.profile for one in passages}
    numbers = (
        dict(zip(distinct, group(np.array([*distinct.values()])), strict=True)) if passages else {}
    )
    hands = [numbers[one.image, one.page, one.box] for one in passages]
    return [
        HandRegion(one.path, one.image, one.page, one.box, one.role, one.characters, hand)
        for one, hand in zip(passages, hands, strict=True)
    ]


def name_hand(context: Context, passages: Sequence[Passage], hand: int, writer: str) -> list[Edit]:
    """Label one group's regions as this writer's, which enrols them: a change for each page."""
    require_somebody(writer)
    numbers = [one.hand for one in group_hands(passages)]
    chosen = [one for one, number in zip(passages, numbers, strict=True) if number == hand]
    if not chosen:
        most = max(filter(None, numbers), default=0)
        raise UsageError(f"There is no hand {hand}: {most} were told apart.")
    if unstored := [one for one in chosen if not one.targets]:
        raise UsageError(f"{unstored[0].path} has not been described; enqueue it, and wait.")
    targets = dict.fromkeys(target for one in chosen for target in one.targets)
    return [
        edits.annotate(context, list(own), {Field.WRITER: writer})
        for _, own in groupby(targets, lambda target: target.page_id)
    ]


def _found(
    context: Context, path: str, sha256: str, data: bytes, layout: Layout
) -> Iterator[Passage]:
    with within_memory():
        for number, (pixels, found) in enumerate(found_pages(data, context.settings, layout), 1):
            for region in (one for one in found.regions if one.role not in _NOT_BY_HAND):
                lines = [line.characters for line in region.lines]
                for run, profile in _runs(
                    _traits(found_marks(pixels, found, one)) for one in lines
                ):
                    boxes = [one.box for at in run for one in lines[at]]
                    yield Passage(
                        path, sha256, number, around(boxes), region.role, len(boxes), profile
                    )


def _stored(
    context: Context, image_id: int, path: str | None = None, number: int | None = None
) -> Iterator[Passage]:
    with context.database.read() as session:
        sha256, first = session.execute(
            select(Image.sha256, FIRST_PATH).filter_by(id=image_id)
        ).one()
        pages = select(Page.id).filter_by(image_id=image_id)
        page_ids = session.scalars(pages.filter_by(number=number) if number else pages).all()
    for page_id, decode in decoders(context, page_ids):
        with context.database.read() as session:
            stored = next(load_pages(session, [page_id]), [])
        for rows in stored:
            page = rows.page
            written = [c for c in rows.characters if c.is_present and c.role not in _NOT_BY_HAND]
            if not written:
                continue
            traits_of = _trait_finder(context, sha256, page, decode, written)
            for (region_id, role), own in _by_region(written).items():
                lines = [list(line) for _, line in groupby(own, lambda one: one.line_id)]
                is_whole = len(own) == sum(one.region_id == region_id for one in written)
                for run, profile in _runs(map(traits_of, lines)):
                    members = [one for at in run for one in lines[at]]
                    targets = [Target(image_id, page_id, character_id=one.id) for one in members]
                    if region_id and is_whole and len(members) == len(own):
                        targets = [Target(image_id, page_id, region_id)]
                    box = around(one.box for one in members)
                    yield Passage(
                        path or first,
                        sha256,
                        page.number,
                        box,
                        role,
                        len(members),
                        profile,
                        targets,
                        [one.id for one in members],
                    )


def _trait_finder(
    context: Context, sha256: str, page: Page, decode: Callable[[], Pixels], own: list[Character]
) -> Callable[[list[Character]], Traits]:
    """For a line. The page is decoded only for one that is neither enrolled nor seen just now."""
    with context.database.read() as session:
        enrolled = features.read(session, TRAITS, [one.id for one in own if one.writer_id])
    pixels = cache(within_memory()(lambda: fitted(decode(), page)))
    which = context.settings.home, sha256, page.number, page.width, page.height, page.turn

    def traits_of(line: list[Character]) -> Traits:
        if all(one.id in enrolled for one in line):
            return np.array([Features.from_rows(enrolled[one.id], b"").traits for one in line])
        key = which, *((one.box, one.is_framed(page)) for one in line)
        return _seen.get(key, lambda: _traits(stored_marks(pixels(), page, line)))

    return traits_of


def _traits(marks: Sequence[Mark]) -> Traits:
    return np.array([one.traits for one in extract(marks, published=False) if one])


def _by_region(characters: Iterable[Character]) -> dict[tuple[int | None, str], list[Character]]:
    regions: dict[tuple[int | None, str], list[Character]] = {}
    for one in characters:
        regions.setdefault((one.region_id, one.role), []).append(one)
    return regions


def _runs(lines: Iterable[Traits]) -> Iterator[tuple[list[int], Profiles]]:
    """The numbers of the lines in each run by one hand, and its profile."""
    inked = {at: traits for at, traits in enumerate(lines) if len(traits)}
    numbers, traits = list(inked), list(inked.values())
    for run in runs(traits) if traits else ():
        own = slice(run.start, run.stop)
        yield numbers[own], profile_of(np.concatenate(traits[own]))
