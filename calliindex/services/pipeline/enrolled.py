"""Reading the enrolled samples back."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from calliindex.services.context import Context
from calliindex.services.pipeline import enrol
from calliindex.services.pipeline.models import HAND, TRAITS
from calliindex.store.features import by_model
from calliindex.store.models import Character, Feature, Image, Writer
from calliindex.store.sql import chunked
from calliindex.writer.features import Enrolled, Features

_PAGES_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class Stored(Enrolled):
    """Its `page` is a page's id."""

    id: int
    line_id: int | None
    region_id: int | None


def read_enrolled(
    context: Context,
    session: Session,
    writers: Collection[str] | None = None,
    with_traits: bool = True,
) -> list[Stored]:
    """These writers' samples, or everybody's. Each page's are in reading order.

    After an upgrade, traits that no job has stored yet are worked out from the pages.
    """
    traits = aliased(Feature)
    query = (
        select(Writer.name, Character.text, traits.data, Feature.data, Character.page_id)
        .add_columns(Character.id, Character.line_id, Character.region_id)
        .select_from(Character)
        .join(Writer)
        .join(Image)
        .join(Feature, by_model(HAND))
        .outerjoin(traits, by_model(TRAITS, traits))
        .order_by(Image.sha256, Character.page, Character.position)
    )
    parts = (
        [query]
        if writers is None
        else [query.where(Writer.name.in_(names)) for names in chunked(list(writers))]
    )
    rows = [row for part in parts for row in session.execute(part)]
    made = _worked_out(context, {row.page_id for row in rows if with_traits and row[2] is None})
    return [
        Stored(writer, text, features, page, id=id_, line_id=line, region_id=region)
        for writer, text, own, packed, page, id_, line, region in rows
        if (
            features := Features.from_rows(own or b"", packed)
            if own or not with_traits
            else made.get(id_)
        )
    ]


def _worked_out(context: Context, page_ids: set[int]) -> dict[int, Features]:
    made, left = dict[int, Features](), sorted(page_ids)
    while left:
        batch = enrol.prepare(context, left[:_PAGES_AT_ONCE])
        made |= {id_: features for (id_, _), features in batch.samples.items()}
        done = set(batch.pages) or set(left[:_PAGES_AT_ONCE])  # None of them is there any more.
        left = [id_ for id_ in left if id_ not in done]
    return made
