"""A stored page as a document for PAGE or ALTO."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from sqlalchemy.orm import Session

from calliindex.containers import Direction, around, centre, parse_box, shared_area
from calliindex.interchange.layout import (
    MODEL_LABELLED,
    TRANSCRIBED,
    Block,
    Document,
    Glyph,
    Line,
    Mark,
    Marks,
    corners,
)
from calliindex.services.annotations import current, names
from calliindex.services.annotations.page_rows import PageRows, firmest
from calliindex.store.models import Annotation, Character, Region, Writer
from calliindex.vocabulary import UNREAD, Field, Role


def document_of(session: Session, rows: PageRows, sha256: str) -> Document:
    page = rows.page
    whole = firmest(current.live_annotations(session, [page.image_id])[page.image_id])
    if page.number > 1:
        whole.pop(Field.TEXT, None)  # A book's text is written once.
    marks = _given(
        {
            Mark.SHA256: sha256,
            Mark.PAGE: str(page.number),
            Mark.SIZE: f"{page.width},{page.height}",
            Mark.DELETED: _deleted(rows, rows.characters),
            Mark.DELETED_REGIONS: _deleted(rows, rows.regions),
        }
    )
    marks |= _said(session, whole, Mark.IMAGE) | _said(session, rows.said_of(page))
    size = {"width": page.width, "height": page.height}
    blocks = list(_blocks(session, rows))
    return Document(image_name="", **size, number=page.number, marks=marks, blocks=blocks)


def _blocks(session: Session, rows: PageRows) -> Iterator[Block]:
    """A region that another interrupts goes on in a further block, to keep the reading order."""
    regions = {one.id: one for one in rows.regions if one.box}
    found = sorted((one for one in rows.regions if one.found_box), key=lambda one: one.position)
    usual = found[0].direction if found else Direction.COLUMNS
    present = (one for one in rows.characters if one.is_present)
    for (region_id, role), members in groupby(present, lambda one: (one.region_id, one.role)):
        run = list(members)
        home = next((one.line.region for one in run if one.line), None)
        direction = Direction(home.direction if home else usual)
        runs_across = (direction != Direction.COLUMNS) != bool(round(rows.page.turn / 90) % 2)
        if region := regions.pop(region_id or 0, None):
            block = _block(session, rows, region)
        else:
            outline = corners(*around(one.box for one in run))
            block = Block(outline=outline, marks={Mark.FILLER: "true"})
        block.role, block.direction = Role(role), direction
        block.marks[Field.ROLE] = role
        block.lines = [_line(session, rows, line) for line in _lines(run, runs_across)]
        block.text = "\n".join(line.text for line in block.lines)
        block.confidence = _lowest(line.confidence for line in block.lines)
        yield block
    for region in sorted(regions.values(), key=lambda one: parse_box(str(one.box))):
        yield _block(session, rows, region)


def _block(session: Session, rows: PageRows, region: Region) -> Block:
    marks = _given({Field.ROLE: region.role, Mark.FOUND: region.found_box})
    marks |= _said(session, rows.said_of(region))
    return Block(outline=corners(*parse_box(str(region.box))), role=Role(region.role), marks=marks)


def _lines(run: Sequence[Character], runs_across: bool) -> list[list[Character]]:
    """The finder's, with each character that a person placed in the line that it stands in."""
    lines: list[list[Character]] = []
    current_id = None
    for one in run:
        is_where_found = one.found_box and shared_area(one.box, parse_box(one.found_box))
        line_id = one.line_id if is_where_found else None
        if line_id and current_id:
            goes_on = line_id == current_id
        elif lines:
            last = lines[-1][-1]
            step = abs(centre(one.box)[runs_across] - centre(last.box)[runs_across])
            goes_on = step < max(one.box[2 + runs_across], last.box[2 + runs_across]) / 2
        else:
            goes_on = False
        if not goes_on:
            lines.append([])
        lines[-1].append(one)
        current_id = line_id or (current_id if goes_on else None)
    return lines


def _line(session: Session, rows: PageRows, members: Sequence[Character]) -> Line:
    glyphs = [_glyph(session, rows, one) for one in members]
    text = "".join(glyph.text for glyph in glyphs)
    flags = "".join("0" if one.text else "1" for one in members)
    return Line(
        outline=corners(*around(one.box for one in members)),
        text=text,
        confidence=_lowest(glyph.confidence for glyph in glyphs),
        marks={Mark.EXPORTED: text, Mark.READ: flags},
        glyphs=glyphs,
    )


def _glyph(session: Session, rows: PageRows, one: Character) -> Glyph:
    text = one.text or one.reading or UNREAD
    marks = _given(
        {
            Mark.ORIGIN: TRANSCRIBED if one.text else MODEL_LABELLED,
            Mark.EXPORTED: text,
            Field.STYLE: one.style,
            Field.WRITER: session.get_one(Writer, one.writer_id).name if one.writer_id else None,
            Mark.FOUND: one.found_box,
        }
    )
    # Never 1, which stands for a person's word in a file that has lost its marks.
    confidence = min(one.reading_confidence or 0.0, 0.9999) if one.reading else 0.0
    return Glyph(
        outline=corners(*one.box),
        text=text,
        confidence=None if one.text else confidence,
        marks=marks | _said(session, rows.said_of(one)),
    )


def _lowest(confidences: Iterable[float | None]) -> float | None:
    return min((one for one in confidences if one is not None), default=None)


def _given(values: Mapping[str, str | None]) -> Marks:
    return {key: value for key, value in values.items() if value}


def _said(session: Session, said: Mapping[str, Annotation], prefix: str = Mark.SAID) -> Marks:
    return {prefix + key: names.value_of(session, said[key]) or "" for key in sorted(said)}


def _deleted(rows: PageRows, parts: Sequence[Character | Region]) -> str:
    boxes = (
        one.found_box
        for one in parts
        if one.found_box and (said := rows.said_of(one).get(Field.BOX)) and said.value is None
    )
    return "/".join(sorted(boxes))
