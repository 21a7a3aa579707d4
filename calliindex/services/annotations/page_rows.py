"""Everything stored about some pages, loaded together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.store.models import Annotation, Character, Line, Page, Region
from calliindex.store.sql import chunked

_PAGES_AT_ONCE = 64  # Bounds the memory that a book takes.

_BLANK = {
    column.key: getattr(column.default, "arg", None)
    for column in Character.__table__.columns
    if column.default is not None or column.nullable
}

Row = Page | Region | Character


def firmest(annotations: Iterable[Annotation]) -> dict[str, Annotation]:
    """The one rule: by field, a target's firmest live annotation, and of those the newest."""
    live = (one for one in annotations if one.ending is None)
    return {one.field: one for one in sorted(live, key=lambda one: (one.origin, one.id))}


def target_key(target: Row) -> tuple[int | None, int | None]:
    """An annotation's `region_id` and `character_id`."""
    if isinstance(target, Character):
        return None, target.id or -1  # A new row has no id yet, and no annotation.
    return (target.id or -1, None) if isinstance(target, Region) else (None, None)


@dataclass
class PageRows:
    page: Page
    regions: list[Region] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    characters: list[Character] = field(default_factory=list)
    """Deleted ones too."""
    annotations: dict[tuple[int | None, int | None], list[Annotation]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By `target_key`, ended ones too."""

    def said_of(self, target: Row) -> dict[str, Annotation]:
        said = self.annotations and self.annotations.get(target_key(target))
        return firmest(said) if said else {}

    def has_history(self, target: Row) -> bool:
        return target_key(target) in self.annotations

    def add_character(self, session: Session) -> Character:
        """It is absent until it has been found or drawn, and the page is arranged."""
        page = self.page
        one = Character(image_id=page.image_id, page_id=page.id, page=page.number)
        vars(one).update(_BLANK)  # As a flush would leave it, and quicker than setting each.
        session.add(one)
        self.characters.append(one)
        return one


def load_pages(session: Session, page_ids: Sequence[int]) -> Iterator[list[PageRows]]:
    """A few pages at a time."""
    for ids in chunked(sorted(page_ids), _PAGES_AT_ONCE):
        pages = session.scalars(select(Page).where(Page.id.in_(ids)).order_by(Page.id))
        rows = {page.id: PageRows(page) for page in pages}
        for region in session.scalars(select(Region).where(Region.page_id.in_(rows))):
            rows[region.page_id].regions.append(region)
        for line in session.scalars(select(Line).where(Line.page_id.in_(rows))):
            rows[line.page_id].lines.append(line)
        characters = select(Character).where(Character.page_id.in_(rows))
        for character in session.scalars(characters.order_by(Character.position, Character.id)):
            rows[character.page_id].characters.append(character)
        said = select(Annotation).where(Annotation.page_id.in_(rows))
        for one in session.scalars(said.execution_options(populate_existing=True)):
            rows[one.page_id or 0].annotations[one.region_id, one.character_id].append(one)
        yield list(rows.values())
