"""The hands of a scroll or an album, page by page, for showing and naming."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import select

from calliindex.errors import within_memory
from calliindex.services.catalogue.tiles import find_page
from calliindex.services.context import Context
from calliindex.services.pipeline.find import read_pages
from calliindex.services.queries.hands import HandRegion, Passage, group_hands
from calliindex.services.queries.subject import Leaf, leaf_of
from calliindex.store.models import Character, Writer
from calliindex.store.sql import chunked


@dataclass(frozen=True)
class Hand:
    number: int | None
    """None for all that is too little to place."""
    regions: int
    characters: int
    writers: dict[str, int]
    """How many of its characters the library has under each name."""
    stamp: str
    """Changes when its characters or their writers do."""


@dataclass(frozen=True)
class Sheet:
    name: str
    image: str
    leaf: Leaf
    regions: list[HandRegion]


@dataclass(frozen=True)
class Scroll:
    hands: list[Hand]
    sheets: list[Sheet]

    def has(self, number: int, stamp: str) -> bool:
        """Whether that hand is still what somebody was shown."""
        return any((one.number, one.stamp) == (number, stamp) for one in self.hands)


def lay_out(context: Context, passages: Sequence[Passage], files: Sequence[bytes] = ()) -> Scroll:
    """`files` are those that the passages came from, as some may not be stored."""
    regions = group_hands(passages)
    by_hand: dict[int | None, list[Passage]] = {}
    for passage, region in zip(passages, regions, strict=True):
        by_hand.setdefault(region.hand, []).append(passage)
    numbers = sorted(by_hand, key=lambda number: (number is None, number))
    by_hash = {hashlib.sha256(data).hexdigest(): data for data in files}
    hands = [_hand(context, number, by_hand[number]) for number in numbers]
    return Scroll(hands, list(_sheets(context, regions, by_hash)))


def _hand(context: Context, number: int | None, passages: Sequence[Passage]) -> Hand:
    query = select(Character.id, Writer.name).outerjoin(Writer)
    with context.database.read() as session:
        named = sorted(
            (id_, name)
            for ids in chunked([own for one in passages for own in one.character_ids])
            for id_, name in session.execute(query.where(Character.id.in_(ids)))
        )
    writers = dict(Counter(name for _, name in named if name).most_common())
    stamp = hashlib.sha256(repr(named).encode()).hexdigest()[:16]
    return Hand(number, len(passages), sum(one.characters for one in passages), writers, stamp)


def _sheets(
    context: Context, regions: Sequence[HandRegion], files: Mapping[str, bytes]
) -> Iterator[Sheet]:
    for (path, image), of_file in groupby(regions, lambda one: (one.path, one.image)):
        pages = {page: list(own) for page, own in groupby(of_file, lambda one: one.page)}
        if image in files:
            with within_memory():
                decoded = enumerate(read_pages(files[image], context.settings), start=1)
                leaves = [leaf_of(number, pixels) for number, pixels in decoded if number in pages]
        else:
            stored = ((number, find_page(context, image, number)) for number in pages)
            leaves = [Leaf(number, page.size, None) for number, page in stored if page]
        yield from (Sheet(path or image[:12], image, one, pages[one.number]) for one in leaves)
