"""A page's writing as the viewer sets it out: regions, their lines, and each character."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy.orm import Session

from calliindex.containers import Box
from calliindex.services.annotations.contents import Part, page_parts
from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.annotations.readings import page_readings
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.queries.text import DOUBTFUL_BELOW
from calliindex.store import features
from calliindex.text.reading import Alternative, Reading
from calliindex.vocabulary import SURE, UNREAD, Role, target_name


@dataclass(frozen=True)
class Boxed:
    id: int
    part: Part
    reading: Reading | None
    """None until it has been encoded."""

    @property
    def box(self) -> Box:
        return self.part.box

    @property
    def is_main(self) -> bool:
        return self.part.role == Role.MAIN

    @property
    def style(self) -> str | None:
        return self.part.style or self.part.predicted

    @property
    def confidence(self) -> float | None:
        """Of the style. None where that is a label's."""
        return None if self.part.style else self.part.confidence

    @property
    def text(self) -> str:
        return self.part.text or (self.reading and self.reading.text) or UNREAD

    @property
    def sureness(self) -> str:
        """Of the text."""
        if self.part.text:
            return "transcribed"
        chance = self.reading.confidence if self.reading else 0
        return "sure" if chance >= SURE else "likely" if chance >= DOUBTFUL_BELOW else "doubtful"

    @property
    def guesses(self) -> list[Alternative]:
        """The machine's, the likeliest first."""
        if not (own := self.reading):
            return []
        return (
            [Alternative(own.text, own.confidence), *own.alternatives]
            if own.text
            else own.alternatives
        )


@dataclass(frozen=True)
class Block:
    region: Part | None
    """None for the characters that lie in no region."""
    lines: list[list[Boxed]]


def read_transcript(session: Session, rows: PageRows) -> tuple[list[Boxed], list[Block]]:
    """The characters in reading order, and the same by region. A stamp is a block with no lines."""
    parts = {one.target: one for one in page_parts(session, rows)}
    present = [one for one in rows.characters if one.is_present]
    stored = features.read(session, embedding_version(), [one.id for one in present])
    readings = dict(page_readings(rows, stored))
    characters = [
        Boxed(one.id, parts[target_name(None, one.id)], readings.get(one)) for one in present
    ]
    regions: dict[int | None, list[Boxed]] = {}
    for one in characters:
        regions.setdefault(one.part.region, []).append(one)
    regions |= {one.id: [] for one in rows.regions if one.box and one.id not in regions}
    return characters, [
        Block(parts.get(target_name(id_, None)) if id_ else None, _lines(own))
        for id_, own in regions.items()
    ]


def _lines(characters: Iterable[Boxed]) -> list[list[Boxed]]:
    return [list(own) for _, own in groupby(characters, lambda one: one.part.line)]
