"""A character's entry in the dictionary: its instances, grouped by style and writer."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Select, case, func, select
from sqlalchemy.orm import Session

from calliindex.services.annotations import styles
from calliindex.services.context import Context
from calliindex.services.queries.dictionary.hits import CharacterHit, hits_from
from calliindex.services.queries.dictionary.instances import Filters, instances
from calliindex.store.models import Character, Label, Work, Writer
from calliindex.store.models.pages import TRANSCRIBED
from calliindex.text.variants import fold
from calliindex.vocabulary import SURE, style_order

IS_SURE = Character.doubt <= 1 - SURE + 1e-9
FORM = func.coalesce(Character.text, Character.reading)

INSTANCES_A_PAGE, GROUPS_A_PAGE = 96, 24
_SAMPLES, _GROUPS_A_STYLE = 8, 6
_SUGGESTED, _SUGGESTED_FROM = 96, 20_000
_MOST_NAMES = 1000


@dataclass(frozen=True)
class Group:
    """One writer's instances in one style. Either may be unknown."""

    style: str | None
    writer: str | None
    count: int
    predicted: int
    """How many have that style by prediction, not by a label."""
    hits: list[CharacterHit]


@dataclass(frozen=True)
class Section:
    style: str | None
    count: int
    group_count: int
    groups: list[Group]


@dataclass(frozen=True)
class Facets:
    """What each choice would find, given the other two."""

    styles: dict[str, int]
    writers: dict[str, int]
    works: dict[str, int]


@dataclass(frozen=True)
class Entry:
    count: int
    transcribed: int
    sections: list[Section]
    facets: Facets


class _Cell(NamedTuple):
    style: str | None
    writer_id: int | None
    work_id: int | None
    total: int
    transcribed: int
    labelled: int

    def passes(self, filters: Filters) -> bool:
        return all(wanted in (None, getattr(self, name)) for name, wanted in vars(filters).items())


def read_entry(
    context: Context,
    character: str,
    filters: Filters,
    start: int = 0,
    *,
    no_style: bool = False,
    no_writer: bool = False,
) -> Entry:
    """A few instances of a few groups.

    `start` pages through the groups if there is one style, and the instances if there is one group.
    """
    key = fold(character)
    with context.database.read() as session:
        every = _cells(session, key)
        counts: dict[str | None, Counter[int | None]] = defaultdict(Counter)
        typed, guessed = (Counter[tuple[str | None, int | None]]() for _ in range(2))
        for one in every:
            has_too_much = (no_style and one.style) or (no_writer and one.writer_id)
            if one.passes(filters) and not has_too_much:
                counts[one.style][one.writer_id] += one.total
                typed[one.style, one.writer_id] += one.transcribed
                guessed[one.style, one.writer_id] += one.total - one.labelled if one.style else 0
        skip, top = (start, INSTANCES_A_PAGE) if len(typed) == 1 else (0, _SAMPLES)
        first = start if len(counts) == 1 < len(typed) else 0
        last = first + (GROUPS_A_PAGE if len(counts) == 1 else _GROUPS_A_STYLE)
        sections = []
        for style in sorted(counts, key=lambda one: (not one, style_order(one or ""))):
            own, groups = counts[style], []
            ranked = sorted((not one, -typed[style, one], -own[one], one or 0) for one in own)
            for writer_id in (one[-1] or None for one in ranked[first:last]):
                query = _of_group(key, Filters(style, writer_id, filters.work_id))
                hits = hits_from(session, query.offset(skip).limit(top))
                name = session.scalar(select(Writer.name).filter_by(id=writer_id))
                groups.append(Group(style, name, own[writer_id], guessed[style, writer_id], hits))
            sections.append(Section(style, own.total(), len(own), groups))
        total = sum(one.count for one in sections)
        return Entry(total, typed.total(), sections, _facets(session, every, filters))


def hits_by_id(session: Session, ids: Sequence[int]) -> dict[int, CharacterHit]:
    """In that order, without those that have been deleted."""
    query = select(Character.doubt, Character.id, Character.page_id).where(Character.is_present)
    found = {one.id: one for one in hits_from(session, query.where(Character.id.in_(ids)))}
    return {id_: found[id_] for id_ in ids if id_ in found}


def chosen_hits(context: Context, ids: Sequence[int]) -> list[CharacterHit]:
    with context.database.read() as session:
        return list(hits_by_id(session, ids).values())


def commonest(context: Context, filters: Filters) -> list[str]:
    """Among the newest characters, so that it costs the same in any library."""
    newest = select(Character.id).order_by(Character.id.desc()).limit(_SUGGESTED_FROM)
    if filters.work_id:
        images = select(Label.image_id).filter_by(work_id=filters.work_id)
        newest = newest.where(Character.image_id.in_(images))
    if filters.writer_id:
        newest = newest.where(Character.writer_id == filters.writer_id)
    if filters.style:
        newest = newest.where(Character.current_style == filters.style)
    query = select(FORM, func.count()).where(Character.id.in_(newest), IS_SURE).group_by(FORM)
    counts, forms = Counter[str](), dict[str, str]()
    with context.database.read() as session:
        for form, count in session.execute(query.order_by(func.count().desc(), FORM)):
            counts[forms.setdefault(fold(form), form)] += count
    return [form for form, _ in counts.most_common(_SUGGESTED)]


def some_choices(context: Context) -> Facets:
    """Where there is nothing to count."""
    with context.database.read() as session:
        writers, works = (
            dict.fromkeys(session.scalars(select(name).order_by(name).limit(_MOST_NAMES)), 0)
            for name in (Writer.name, Work.title)
        )
    return Facets(dict.fromkeys(styles.known(context).styles, 0), writers, works)


def _cells(session: Session, key: str) -> list[_Cell]:
    by = Character.current_style, Character.writer_id, Character.work_id
    transcribed = func.count(case((Character.doubt == TRANSCRIBED, 1)))
    query = select(*by, func.count(), transcribed, func.count(Character.style))
    query = query.where(Character.search_key == key)
    return [_Cell(*row) for row in session.execute(query.group_by(*by))]


def _of_group(key: str, group: Filters) -> Select[Any, int, int]:
    """Here, no style or no writer means that it has none."""
    query = instances(key, group)
    # As expressions, so that the index of every character without a writer is not chosen.
    if not group.style:
        query = query.where(func.coalesce(Character.current_style, "") == "")
    if not group.writer_id:
        query = query.where(func.coalesce(Character.writer_id, 0) == 0)
    return query


def _facets(session: Session, cells: Sequence[_Cell], filters: Filters) -> Facets:
    def counted(field: str) -> Counter[Any]:
        others, counts = replace(filters, **{field: None}), Counter[Any]()
        for one in cells:
            if getattr(one, field) and one.passes(others):
                counts[getattr(one, field)] += one.total
        return counts

    def named(field: str, id_: Any, name: Any) -> dict[str, int]:
        counts = dict(counted(field).most_common(_MOST_NAMES))
        names: dict[int, str] = dict(
            session.execute(select(id_, name).where(id_.in_(counts))).all()
        )
        return {names[one]: count for one, count in counts.items() if one in names}

    return Facets(
        dict(sorted(counted("style").items(), key=lambda one: style_order(one[0]))),
        named("writer_id", Writer.id, Writer.name),
        named("work_id", Work.id, Work.title),
    )
