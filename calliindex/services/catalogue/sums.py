"""The styles of stored pages and regions, summed from labels and predictions when asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from calliindex.containers import Box, around
from calliindex.services.annotations import contents
from calliindex.services.annotations.targets import Target
from calliindex.services.context import Context
from calliindex.services.pipeline.verdicts import ITS_STYLE, STORED_VERDICT, stored_verdict
from calliindex.store.models import Character, Prediction, Region
from calliindex.style.summary import UNCERTAIN_BELOW, Summary, combine, combine_by_role
from calliindex.vocabulary import target_name


@dataclass(frozen=True)
class RegionStyle:
    page: int
    role: str
    box: Box
    """Around its characters."""
    characters: int
    style: str | None
    confidence: float
    uncertain: bool


@dataclass(frozen=True)
class Part(contents.Part):
    """A page's `predicted` and `confidence` are its main text's, and a region's are its own."""

    uncertain: bool | None = None


def judged(*which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Characters in reading order, each with its label or its prediction."""
    place = (Character.image_id, Character.page, Character.region_id, Character.role)
    box = (Character.x, Character.y, Character.width, Character.height)
    return (
        select(Character.id, *place, *box, *STORED_VERDICT)
        .outerjoin(Prediction, ITS_STYLE)
        .where(Character.is_present, *which)
        .order_by(Character.image_id, Character.page, Character.position)
    )


def pooled(rows: Iterable[Any]) -> Summary:
    """Of rows of `judged`, whatever their roles."""
    return combine([stored_verdict(row) for row in rows])


def page_style(rows: Iterable[Any]) -> Summary:
    return combine_by_role((row.role, stored_verdict(row)) for row in rows)


def region_styles(rows: Iterable[Any]) -> list[RegionStyle]:
    """Of one image. Characters in no region, or with a role of their own, go by role."""
    regions = defaultdict(list)
    for row in rows:
        regions[row.page, row.role, row.region_id].append(row)
    styles = []
    for (page, role, _), own in regions.items():
        box, summed = around((row.x, row.y, row.width, row.height) for row in own), pooled(own)
        answer = summed.style, summed.confidence, summed.uncertain
        styles.append(RegionStyle(page, role, box, len(own), *answer))
    return styles


def list_parts(context: Context, target: Target) -> Iterator[Part]:
    """Each page of the target, then its regions, then its characters in reading order."""
    sums: dict[str, Summary] = {}
    for found in contents.list_parts(context, target):
        if found.target == "page":
            sums = _sums(context, target.image_id, found)
        part = Part(**vars(found))
        if (summed := sums.get(part.target)) and summed.style:
            part = replace(part, predicted=summed.style, confidence=summed.confidence)
        if part.confidence is not None:
            part = replace(part, uncertain=part.confidence < UNCERTAIN_BELOW)
        yield part


def _sums(context: Context, image_id: int, page: contents.Part) -> dict[str, Summary]:
    """By target, for a page and its regions."""
    with context.database.read() as session:
        rows = session.execute(
            judged(Character.image_id == image_id, Character.page == page.page)
        ).all()
        roles = dict(
            session.execute(
                select(Region.id, Region.role).where(Region.id.in_({r.region_id for r in rows}))
            ).all()
        )
    regions = defaultdict(list)
    for row in rows:
        regions[row.region_id].append(row)
    # A character that has been given another role is no evidence of its region's style.
    return {page.target: page_style(rows)} | {
        target_name(id_, None): pooled([r for r in regions[id_] if r.role == role] or regions[id_])
        for id_, role in roles.items()
    }
