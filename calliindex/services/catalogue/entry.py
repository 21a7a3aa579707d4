"""What the catalogue says of one page of an image, and what is like it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select

from calliindex.services.annotations.edits import latest_annotation
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.catalogue import gallery
from calliindex.services.catalogue.gallery import Card
from calliindex.services.catalogue.sums import RegionStyle, judged, page_style, region_styles
from calliindex.services.catalogue.transcript import Block, Boxed, read_transcript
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
    Source,
)
from calliindex.style.summary import Summary
from calliindex.vocabulary import Level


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
    blocks: list[Block]
    misfit: str | None
    is_waiting: bool
    """Whether some of it has still to be cut or read."""
    seen: int
    """What an edit made from this view gives as `seen`."""
    main_text: Summary
    """Of this page alone."""
    regions: list[RegionStyle]
    size: int
    origin: Origin
    date: str | None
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
        page_id = session.scalar(select(Page.id).where(its_pages, Page.number == number))
        # Before the rest, so that a change made meanwhile counts as unseen.
        seen = latest_annotation(session, card.id)
        loaded = next(load_pages(session, [page_id] if page_id else []), [])
        if label is None or not loaded:
            return None
        page, (characters, blocks) = loaded[0].page, read_transcript(session, loaded[0])
        verdicts = session.execute(judged(Character.page_id == page.id)).all()
        places = select(Source.root, Location.path).join(Source).where(Location.sha256 == sha256)
        return Entry(
            card,
            number,
            session.execute(select(func.count()).where(its_pages)).scalar_one(),
            page.width,
            page.height,
            page.is_cut or len(characters) > 1,
            page.turn,
            characters,
            blocks,
            page.misfit,
            page.encoded_by is None,
            seen,
            main_text=page_style(verdicts),
            regions=region_styles(verdicts),
            size=session.get_one(Image, card.id).size,
            origin=Origin(label.origin),
            date=label.date,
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
