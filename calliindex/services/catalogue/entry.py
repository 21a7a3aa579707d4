"""What the catalogue says of one page of an image, and what is like it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select

from calliindex.containers import Box
from calliindex.services.catalogue import gallery
from calliindex.services.catalogue.gallery import Card
from calliindex.services.catalogue.sums import RegionStyle, judged, page_style, region_styles
from calliindex.services.context import Context
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import encoding_from
from calliindex.services.queries import similar
from calliindex.store import features
from calliindex.store.models import (
    Character,
    Image,
    ImagePrediction,
    Label,
    Location,
    Origin,
    Page,
    Prediction,
    Source,
)
from calliindex.style.summary import Summary
from calliindex.vocabulary import Level


@dataclass(frozen=True)
class Boxed:
    id: int
    box: Box
    is_main: bool
    role: str
    style: str | None
    confidence: float | None
    """None where the style is a label's."""


@dataclass(frozen=True)
class Entry:
    card: Card
    page: int
    pages: int
    width: int
    height: int
    is_cut: bool
    turn: float
    characters: list[Boxed]
    main_text: Summary
    """Of this page alone."""
    regions: list[RegionStyle]
    size: int
    origin: Origin
    fields: dict[str, str]
    places: list[tuple[str, str]]
    """Each a source and the path within it."""
    prediction: ImagePrediction | None
    """Only while the image has no label, as it is not kept up to date otherwise."""

    @property
    def styles(self) -> dict[str, int]:
        """This page's characters by style."""
        return dict(Counter(one.style for one in self.characters if one.style).most_common())

    @property
    def style(self) -> str | None:
        """A page of a book need not be in the style of the whole."""
        return self.main_text.style if self.pages > 1 else self.card.style


@dataclass(frozen=True)
class Likeness:
    card: Card
    hit: similar.Hit


def read_entry(context: Context, sha256: str, number: int = 1) -> Entry | None:
    card = gallery.cards_by_hash(context, [sha256]).get(sha256)
    if card is None:
        return None
    with context.database.read() as session:
        label = session.get(Label, card.id)
        its_pages = Page.image_id == card.id
        page = session.execute(
            select(Page.width, Page.height, Page.is_cut, Page.turn).where(
                its_pages, Page.number == number
            )
        ).first()
        if label is None or page is None:
            return None
        is_on_it = Character.image_id == card.id, Character.page == number
        verdicts = session.execute(judged(*is_on_it)).all()
        characters = session.execute(
            select(Character, Prediction.value, Prediction.confidence)
            .outerjoin(Prediction)
            .where(*is_on_it, Character.is_present)
            .order_by(Character.position)
        ).all()
        places = select(Source.root, Location.path).join(Source).where(Location.sha256 == sha256)
        return Entry(
            card,
            number,
            session.execute(select(func.count()).where(its_pages)).scalar_one(),
            page.width,
            page.height,
            page.is_cut or len(characters) > 1,
            page.turn,
            characters=[_boxed(*row) for row in characters],
            main_text=page_style(verdicts),
            regions=region_styles(verdicts),
            size=session.get_one(Image, card.id).size,
            origin=Origin(label.origin),
            fields=label.fields,
            places=[(root, path) for root, path in session.execute(places.limit(10))],
            prediction=None if label.style else session.get(ImagePrediction, card.id),
        )


def stored_hand(
    context: Context, entry: Entry, character_id: int | None
) -> NDArray[np.float32] | None:
    """The embedding of one of the entry's characters, or of its page, if it is comparable."""
    with context.database.read() as session:
        if character_id is not None:
            stored = features.read(session, embedding_version(), [character_id])
            return encoding_from(stored.values()).embeddings[0] if stored else None
        blob = session.scalar(
            select(Page.embedding)
            .filter_by(image_id=entry.card.id, number=entry.page)
            .where(Page.encoded_by.startswith(embedding_version()))
        )
        return np.frombuffer(blob, "<f2").astype(np.float32) if blob else None


def alike(
    context: Context, hand: NDArray[np.float32], level: Level, top: int, filters: similar.Filters
) -> list[Likeness]:
    """The nearest hands. Characters follow the pages when the library has too few of those."""
    hits = similar.similar_to(context, hand, level, top, filters)
    if len(hits) < top and level == Level.PAGE:
        pages = {hit.image for hit in hits}
        characters = similar.similar_to(context, hand, Level.CHARACTER, top - len(hits), filters)
        hits += [hit for hit in characters if hit.image not in pages]
    cards = gallery.cards_by_hash(context, [hit.image for hit in hits])
    return [Likeness(cards[hit.image], hit) for hit in hits if hit.image in cards]


def _boxed(one: Character, style: str | None, confidence: float | None) -> Boxed:
    if one.style:
        style, confidence = one.style, None
    return Boxed(one.id, one.box, one.is_main, one.role, style, confidence)
