"""The pages of a work, or of one file, in the order in which they are read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.services.catalogue.cache import remembered
from calliindex.services.catalogue.gallery import Card, in_reading_order
from calliindex.services.context import Context
from calliindex.store.models import Character, Image, Page
from calliindex.store.sql import chunked
from calliindex.vocabulary import UNREAD


@dataclass(frozen=True)
class Leaf:
    id: int
    """Its page's."""
    image: str
    page: int


@dataclass(frozen=True)
class Stretch:
    text: str
    is_transcribed: bool


def leaves_of_work(context: Context, title: str) -> list[Leaf]:
    return remembered(context.database, ("leaves", title), partial(_of_work, title))


def leaves_around(context: Context, card: Card) -> list[Leaf]:
    """Those of its work, or else its own."""
    if card.work:
        return leaves_of_work(context, card.work)
    with context.database.read() as session:
        return _of_images(session, [card.id])


def main_texts(context: Context, leaves: Sequence[Leaf]) -> dict[int, list[Stretch]]:
    """By leaf id, with what people typed kept apart from what the machine read."""
    query = select(Character.page_id, Character.text, Character.reading).where(
        Character.page_id.in_([one.id for one in leaves]), Character.is_main
    )
    texts = defaultdict(list)
    with context.database.read() as session:
        rows = session.execute(query.order_by(Character.page_id, Character.position))
        for (id_, is_typed), own in groupby(rows, lambda row: (row.page_id, bool(row.text))):
            text = "".join(row.text or row.reading or UNREAD for row in own)
            texts[id_].append(Stretch(text, is_typed))
    return texts


def _of_work(title: str, session: Session) -> list[Leaf]:
    return _of_images(session, in_reading_order(session, title).tolist())


def _of_images(session: Session, image_ids: Sequence[int]) -> list[Leaf]:
    places = {id_: place for place, id_ in enumerate(image_ids)}
    query = select(Page.image_id, Page.id, Image.sha256, Page.number).join(Image)
    rows = [
        r for ids in chunked(image_ids) for r in session.execute(query.where(Image.id.in_(ids)))
    ]
    return [Leaf(*row[1:]) for row in sorted(rows, key=lambda row: (places[row[0]], row.number))]
