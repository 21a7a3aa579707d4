"""集字: a text assembled from the characters of one writer or one work."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from sqlalchemy import case, select
from sqlalchemy.orm import Session

from calliindex.errors import UsageError
from calliindex.services.context import Context
from calliindex.services.queries.dictionary.entries import FORM, IS_SURE, hits_by_id
from calliindex.services.queries.dictionary.hits import CharacterHit
from calliindex.services.queries.dictionary.instances import Filters, instances
from calliindex.sources.labelling import tidy_transcription
from calliindex.store.models import Character, Work, Writer
from calliindex.store.models.pages import TRANSCRIBED
from calliindex.store.sql import chunked
from calliindex.text.variants import fold, is_traditional, traditional
from calliindex.transcription import split_characters
from calliindex.vocabulary import UNREAD, Role

LONGEST_TEXT, LONGEST_LINE = 400, 40
_ONE_LINE = 8
"""A text of so many characters is not broken unless it asks to be."""
_CANDIDATES, _MOST_SOURCES = 40, 48
_LARGEST_ID = 2**31 - 1
_IS_MAIN = Character.role == Role.MAIN
"""A work's colophons and captions are in other hands."""


@dataclass(frozen=True)
class Place:
    number: int
    """From 1, in reading order."""
    text: str
    column: int
    row: int
    """From 0, at the top left of the sheet."""
    hit: CharacterHit | None
    """None is a gap."""
    has_others: bool
    """Whether a gap could be filled by choice, as with a doubtful reading."""


@dataclass(frozen=True)
class Collage:
    columns: int
    rows: int
    places: list[Place]
    unmet: list[int]
    """The places for which `use` names something other than an instance that passes the filters."""


@dataclass(frozen=True)
class Source:
    kind: Literal["writer", "work"]
    name: str
    covered: int
    total: int
    missing: str


class _Wanted(NamedTuple):
    typed: str
    meant: str
    """As a brush would write it: in 以后, 后 is 後."""

    def is_met_by(self, form: str) -> bool:
        """Forms of one key are one character, unless traditional type has both, as 後 and 后."""
        return form in self or not all(one.encode("cp950", "ignore") for one in (form, self.meant))


class _Candidate(NamedTuple):
    id: int
    is_read: bool
    style: str | None


def parse_uses(uses: Iterable[str]) -> dict[int, int]:
    """A character's id by place, from "PLACE:ID"."""
    found = [re.fullmatch(r"([0-9]{1,9}):([0-9]{1,18})", one) for one in uses]
    if not all(found):
        raise UsageError("Give `use` as PLACE:ID, such as 3:1204 for the third character.")
    return {int(one[1]): int(one[2]) for one in found if one}


def assemble(
    context: Context,
    text: str,
    filters: Filters,
    use: Mapping[int, int] | None = None,
    horizontal: bool = False,
    length: int | None = None,
) -> Collage:
    """Only transcribed characters and sure readings are taken, unless `use` names another."""
    if not (filters.writer_id or filters.work_id):
        raise UsageError("Name the writer or the work whose characters to use.")
    wanted, use = _wanted(text), use or {}
    lengths = _line_lengths(text, length)
    grid = [
        (at, line) if horizontal else (len(lengths) - 1 - line, at)
        for line, count in enumerate(lengths)
        for at in range(count)
    ]
    with context.database.read() as session:

        def has(one: _Wanted, *conditions: Any) -> bool:
            query = instances(fold(one.typed), filters).where(*conditions).order_by(None)
            return session.execute(query.limit(1)).first() is not None

        met = {
            number: id_
            for number, id_ in use.items()
            if 0 < number <= len(wanted) and 0 < id_ <= _LARGEST_ID
            if has(wanted[number - 1], Character.id == id_)
        }
        ids = _choices(session, wanted, filters) | met
        hits = hits_by_id(session, list(ids.values()))
        places = [
            Place(n, one.typed, *grid[n - 1], hits.get(ids.get(n, 0)), n not in ids and has(one))
            for n, one in enumerate(wanted, 1)
        ]
    columns, rows = (1 + max(along) for along in zip(*grid, strict=True))
    return Collage(columns, rows, places, sorted(use.keys() - met))


def sources(context: Context, text: str, style: str | None = None) -> list[Source]:
    """Writers, then works, by how much of a text `assemble` would find in each."""
    wanted, found = _wanted(text), list[Source]()
    owners = Character.writer_id, case((_IS_MAIN, Character.work_id))
    query = select(*owners, Character.search_key, FORM).distinct().where(IS_SURE)
    query = query.where(Character.search_key.in_({fold(one.typed) for one in wanted}))
    if style:
        query = query.where(Character.current_style == style)
    by_key = defaultdict(set)
    for one in wanted:
        by_key[fold(one.typed)].add(one)
    kinds: dict[Literal["writer", "work"], tuple[Any, Any]]
    kinds = {"writer": (Writer.id, Writer.name), "work": (Work.id, Work.title)}
    with context.database.read() as session:
        rows: Sequence[Any] = session.execute(query).all()
        for column, (kind, (id_, name)) in enumerate(kinds.items()):
            held: dict[int, set[_Wanted]] = defaultdict(set)
            for row in rows:
                held[row[column]].update(one for one in by_key[row[2]] if one.is_met_by(row[3]))
            covered = {
                owner: sum(one in own for one in wanted)
                for owner, own in held.items()
                if owner and own
            }
            best = sorted(covered, key=lambda owner: (-covered[owner], owner))[:_MOST_SOURCES]
            names: dict[int, str] = dict(
                session.execute(select(id_, name).where(id_.in_(best))).all()
            )
            for owner in filter(names.__contains__, best):
                missing = dict.fromkeys(one.typed for one in wanted if one not in held[owner])
                found.append(
                    Source(kind, names[owner], covered[owner], len(wanted), "".join(missing))
                )
    return found


def _characters(text: str) -> list[str]:
    """In a poem, a question mark is punctuation. Only □ leaves a gap."""
    return [one or UNREAD for one in split_characters(re.sub("[?？﹖]", "", text))]


def _wanted(text: str) -> list[_Wanted]:
    typed = _characters(tidy_transcription(text))
    if not 0 < len(typed) <= LONGEST_TEXT:
        raise UsageError(f"A collage takes 1 to {LONGEST_TEXT} characters.")
    plain = "".join(one[0] for one in typed)  # Without variation selectors.
    # Converting a text that is traditional already would turn the 云 of 詩云 into a cloud.
    is_old = all(map(is_traditional, plain)) and fold(plain) != plain
    return list(map(_Wanted, typed, plain if is_old else traditional(plain)))


def _line_lengths(text: str, length: int | None) -> list[int]:
    """A typed break always ends a line. So does punctuation, if it parts the text evenly."""
    if length is not None and not 1 <= length <= LONGEST_LINE:
        raise UsageError(f"A line may have 1 to {LONGEST_LINE} characters.")
    counts = [count for line in text.splitlines() if (count := len(_characters(line)))]
    if len(counts) == 1 and not length:
        runs = groupby(text, lambda letter: bool(_characters(letter)))
        verses = [len(_characters("".join(run))) for is_text, run in runs if is_text]
        if len(verses) > 1 and len(set(verses)) == 1 and sum(verses) == counts[0]:
            counts = verses
        elif counts[0] > _ONE_LINE:
            length = math.ceil(counts[0] / round(math.sqrt(counts[0] / 1.5)))
    return [len(line) for count in counts for line in chunked(range(count), length or LONGEST_LINE)]


def _choices(session: Session, wanted: Sequence[_Wanted], filters: Filters) -> dict[int, int]:
    """By place. They keep to one style where they can, and a repeated character varies."""
    candidates = {one: _candidates(session, one, filters) for one in dict.fromkeys(wanted)}
    styles = Counter(
        style for own in candidates.values() for style in dict.fromkeys(one.style for one in own)
    )

    def rank(one: _Candidate) -> tuple[bool, int]:
        return one.is_read, -styles[one.style]

    chosen, used = {}, Counter[int]()
    for number, one in enumerate(wanted, 1):
        if own := candidates[one]:
            chosen[number] = min(own, key=lambda other: (rank(other), used[other.id])).id
            used[chosen[number]] += 1
    return chosen


def _candidates(session: Session, wanted: _Wanted, filters: Filters) -> list[_Candidate]:
    """In the form that was typed, or else in any that is the same character."""
    sure = instances(fold(wanted.typed), filters).where(IS_SURE)
    if not filters.writer_id:
        sure = sure.where(_IS_MAIN)

    def written(forms: Iterable[str]) -> list[_Candidate]:
        query = sure.add_columns(Character.current_style).where(FORM.in_(list(forms)))
        rows = session.execute(query.limit(_CANDIDATES))
        return [_Candidate(id_, doubt != TRANSCRIBED, style) for doubt, id_, _, style in rows]

    forms = sure.with_only_columns(FORM).order_by(None).distinct()
    return written([wanted.typed]) or written(filter(wanted.is_met_by, session.scalars(forms)))
