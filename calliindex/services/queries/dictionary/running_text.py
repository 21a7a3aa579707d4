"""Stored characters in reading order, across lines, a book's pages and a work's images."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from calliindex.services.catalogue.gallery import in_reading_order
from calliindex.store.models import Character, Page, Work
from calliindex.vocabulary import Role

_KEPT = 512
"""Pages, images and works, which bounds a search's memory."""


class Letter(NamedTuple):
    id: int
    search_key: str | None
    doubt: float | None
    role: str
    current_style: str | None
    writer_id: int | None
    image_id: int
    work_id: int | None


_COLUMNS = [getattr(Character, name) for name in Letter._fields]


class RunningText:
    """Main text runs on to main text and a colophon to a colophon, never into each other."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._near: dict[tuple[int, int], Letter] = {}
        self._letters = lru_cache(_KEPT)(self._read_letters)
        self._pages = lru_cache(_KEPT)(self._read_pages)
        self._images = lru_cache(_KEPT)(self._read_images)

    def prefetch(self, character_ids: Sequence[int], before: int, after: int) -> None:
        """Read the neighbours of those that come next, which spares reading most of their pages."""
        anchor = aliased(Character)
        offset = Character.position - anchor.position
        query = select(anchor.id, offset, *_COLUMNS).join_from(
            anchor, Character, Character.page_id == anchor.page_id
        )
        is_near = Character.position.between(anchor.position - before, anchor.position + after)
        query = query.where(anchor.id.in_(character_ids), is_near)
        rows = self._session.connection().execute(query.where(Character.is_present))
        self._near = {(row[0], row[1]): Letter(*row[2:]) for row in rows}

    def around(self, page_id: int, character_id: int, before: int, after: int) -> list[Letter]:
        """A character with so many neighbours, or fewer where the text ends."""
        places = [(character_id, offset) for offset in range(-before, after + 1)]
        near = [self._near[place] for place in places if place in self._near]
        if len(near) == len(places) and len({one.role for one in near}) == 1:
            return near
        one = self._letters(page_id)[character_id]
        earlier = list(islice(self._beyond(page_id, one, -1), before))
        return [*reversed(earlier), one, *islice(self._beyond(page_id, one, 1), after)]

    def _beyond(self, page_id: int, one: Letter, step: int) -> Iterator[Letter]:
        def alike(page: int) -> list[Letter]:
            return [other for other in self._letters(page).values() if other.role == one.role]

        yield from _past(alike(page_id), one, step)
        for other_id, is_found in self._pages_beyond(page_id, one, step):
            letters = alike(other_id)
            # Main text passes over a blank leaf, but not over one that may yet prove to have some.
            if not (letters or (is_found and one.role == Role.MAIN)):
                return
            yield from letters[::step]

    def _pages_beyond(self, page_id: int, one: Letter, step: int) -> Iterator[tuple[int, bool]]:
        own = self._pages(one.image_id)
        yield from _past(list(own.items()), (page_id, own[page_id]), step)
        if one.work_id:
            for image_id in _past(self._images(one.work_id), one.image_id, step):
                yield from list(self._pages(image_id).items())[::step]

    def _read_letters(self, page_id: int) -> dict[int, Letter]:
        query = select(*_COLUMNS)
        query = query.where(Character.page_id == page_id, Character.is_present)
        rows = self._session.connection().execute(query.order_by(Character.position, Character.id))
        return {row.id: Letter(*row) for row in rows}

    def _read_pages(self, image_id: int) -> dict[int, bool]:
        """In order, each with whether its characters have been found."""
        query = select(Page.id, Page.found_by.is_not(None)).filter_by(image_id=image_id)
        return dict(self._session.execute(query.order_by(Page.number)).all())

    def _read_images(self, work_id: int) -> list[int]:
        title = self._session.get_one(Work, work_id).title
        return list(in_reading_order(self._session, title).tolist())


def _past(items: list[Any], item: Any, step: int) -> list[Any]:
    """What comes after an item, or with a step of -1 before it, the nearest first."""
    place = items.index(item)
    return items[place + 1 :] if step > 0 else items[:place][::-1]
