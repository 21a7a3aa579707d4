"""Turning what people say in a PAGE or ALTO document into one correction of a stored page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from calliindex.containers import Box, area, around, box_text, centre, contains, shared_area
from calliindex.errors import BadInputError
from calliindex.interchange.authorship import (
    by_people,
    characters_of,
    glyph_texts,
    is_edited,
    is_unsure,
    typed,
)
from calliindex.interchange.layout import (
    MODEL_LABELLED,
    Block,
    Document,
    Element,
    Glyph,
    Line,
    Mark,
    Marks,
)
from calliindex.services.annotations import current, names, styles
from calliindex.services.annotations.edits import Act, Values, acting, check_values
from calliindex.services.annotations.placing import Placing
from calliindex.services.annotations.targets import Target
from calliindex.services.context import Context
from calliindex.services.pipeline.matching import pair_boxes
from calliindex.sources.labelling import tidy_name, tidy_transcription
from calliindex.store.models import Character, Region
from calliindex.vocabulary import METADATA, UNREAD, Field, Role, fold


@dataclass
class Imported:
    path: str
    image: str | None = None
    page: int | None = None
    change: int | None = None
    """What `undo` takes. None if the library held it all already."""
    transcribed: int = 0
    """Characters to which the file gives a person's text."""
    misfits: int = 0
    """Lines with another count of characters than the page. Each became a region's text."""
    model_labelled: int = 0
    """Characters that a machine read, which were left out."""
    unplaced: int = 0
    """Regions, lines and glyphs with no outline on the page, which were left out."""
    error: str | None = None


def import_page(
    context: Context, page: Target, document: Document, is_checked: bool, result: Imported
) -> None:
    """It stores all of the annotations or none, and fills in `result`."""
    _declare_styles(context, document)
    with acting(context, page) as act:
        if not (act.rows.page.found_by or act.rows.characters):
            raise BadInputError("its page has not been described; see `calliindex status`")
        _Import(context, act, page, document, is_checked, result).run()
    result.change = act.edit.change


def _declare_styles(context: Context, document: Document) -> None:
    glyphs = [glyph for line in document.lines for glyph in line.glyphs]
    everything = [document.marks, *(one.marks for one in (*document.blocks, *glyphs))]
    keys = (Mark.SAID + Field.STYLE, Mark.IMAGE + Field.STYLE)
    named = {marks.get(key, "") for marks in everything for key in keys}
    styles.declare(context, sorted(filter(fold, named)))


class _Import:
    def __init__(
        self,
        context: Context,
        act: Act,
        page: Target,
        document: Document,
        is_checked: bool,
        result: Imported,
    ) -> None:
        self._context, self._act, self._page, self._document = context, act, page, document
        self._is_checked, self._result = is_checked, result
        self._rows, self._placing = act.rows, Placing(document, act.rows.page)
        self._spoken: set[tuple[Target, str]] = set()
        self._regions = {one.box: self._target(one) for one in self._rows.regions if one.box}
        self._inherited: list[tuple[Character, str]] = []
        """Texts that a wider label gave in the library that the file came from."""
        self._unboxed: list[Line] = []

    def run(self) -> None:
        marks, whole = self._document.marks, Target(self._page.image_id)
        self._say(whole, self._said(whole, marks, Mark.IMAGE))
        self._say(self._page, self._said(self._page, marks))
        self._delete(self._rows.characters, marks.get(Mark.DELETED, ""))
        self._delete(self._rows.regions, marks.get(Mark.DELETED_REGIONS, ""))
        for block in self._document.blocks:
            self._take_block(block)
        self._take_glyphs([pair for line in self._document.lines for pair in self._glyphs(line)])
        if self._act.edit.change:  # What follows goes by the boxes and texts that there now are.
            self._act.session.flush()
            is_all = any(key.startswith(Mark.IMAGE) for key in marks)
            current.settle(
                self._act.session, [whole.image_id], None if is_all else [self._rows.page.id]
            )
        for row, text in self._inherited:
            if row.text is None:
                self._say(self._target(row), {Field.TEXT: text})
        if self._unboxed:
            self._take_lines()

    def _target(self, row: Character | Region) -> Target:
        kind = "character_id" if isinstance(row, Character) else "region_id"
        return replace(self._page, **{kind: row.id})

    def _said(self, target: Target, marks: Marks, prefix: str = Mark.SAID) -> dict[str, str | None]:
        """The labels that our export recorded. A box is taken from the outline instead."""
        given = {
            key.removeprefix(prefix): value or None
            for key, value in marks.items()
            if key.startswith(prefix) and key != prefix + Field.BOX
        }
        metadata = {
            tidy_name(key): value and tidy_transcription(value)
            for key, value in given.items()
            if key.startswith(METADATA)
        }
        labels = {key: value for key, value in given.items() if not key.startswith(METADATA)}
        return {**check_values(self._context, target, labels), **metadata}

    def _say(self, target: Target, values: Values) -> None:
        """Only what is new, and each field once, so that a repeat changes nothing."""
        session, said = self._act.session, self._act.said(target)
        new = {
            key: value
            for key, value in values.items()
            if (target, key) not in self._spoken
            and (
                key not in said
                or value not in (said[key].value, names.value_of(session, said[key]))
            )
        }
        self._spoken.update((target, key) for key in values)
        if new:
            self._act.say(target, new)

    def _found(self, text: str | None) -> str | None:
        box = self._placing.recorded(text)
        return box and box_text(box)

    def _delete(self, rows: Iterable[Character | Region], listed: str) -> None:
        boxes = set(filter(None, map(self._found, listed.split("/"))))
        for row in rows:
            if row.found_box in boxes:
                self._say(self._target(row), {Field.BOX: None})

    def _is_peoples_box(self, element: Element) -> bool:
        return Mark.SAID + Field.BOX in element.marks or not self._placing.is_finders(element)

    def _text(self, element: Element) -> str | None:
        """As typed, or else with a blank for each character that a machine read."""
        own, shown = by_people(element, self._is_checked), characters_of(element)
        self._result.model_labelled += own.count(None) - shown.count(None)
        if not any(own):
            return None
        masked = "".join(name or UNREAD for name in own)
        return tidy_transcription(typed(element) if own == shown else masked)

    def _take_block(self, block: Block) -> None:
        values = self._said(replace(self._page, region_id=-1), block.marks)
        if block.role and block.role != block.marks.get(Field.ROLE):
            values[Field.ROLE] = block.role.value
        has_lines = any(line.text or line.glyphs for line in block.lines)
        if not has_lines and (text := self._text(block)):
            values[Field.TEXT] = text
        is_ours = Field.ROLE in block.marks and Mark.FILLER not in block.marks
        is_placed = self._is_peoples_box(block)
        if not (values or (is_ours and is_placed)):
            return
        if (box := self._placing.box(block)) is None:
            self._result.unplaced += 1
            return
        found = self._found(block.marks.get(Mark.FOUND))
        same = next((one for one in self._rows.regions if found and one.found_box == found), None)
        if same is None:
            self._label_region(box, values)
        else:
            self._say(
                self._target(same), values | ({Field.BOX: box_text(box)} if is_placed else {})
            )

    def _label_region(self, box: Box, values: Values) -> None:
        if (text := box_text(box)) not in self._regions:
            self._regions[text] = self._act.draw(is_region=True)
        self._say(self._regions[text], {Field.BOX: text, **values})

    def _glyphs(self, line: Line) -> list[tuple[Glyph, Box, str | None]]:
        """Each with its box and a person's text. Text with no box of its own is kept for later."""
        glyphs = [one for one in line.glyphs if characters_of(one) or not one.text]
        line.glyphs = glyphs  # Punctuation is no character.
        if not glyphs or any(len(characters_of(one)) > 1 or not one.outline for one in glyphs):
            if glyphs and not is_edited(line) and all(one.text for one in glyphs):
                line.text = "".join(one.text for one in glyphs)
            self._unboxed.append(line)
            return []
        if (texts := glyph_texts(line, self._is_checked)) is None:
            self._unboxed.append(line)
            texts = [by_people(one, False)[0] if is_edited(one) else None for one in glyphs]
        placed = []
        for glyph, text in zip(glyphs, texts, strict=True):
            self._result.model_labelled += not text and any(characters_of(glyph))
            if box := self._placing.box(glyph):
                placed.append((glyph, box, text))
            else:
                self._result.unplaced += 1
        return placed

    def _take_glyphs(self, placed: Sequence[tuple[Glyph, Box, str | None]]) -> None:
        rows, rest = self._match(placed)
        drawn = []
        for place, (glyph, box, text) in enumerate(placed):
            row, marks = rows.get(place), glyph.marks
            values = self._said(replace(self._page, character_id=-1), marks)
            is_as_exported = text == marks.get(Mark.EXPORTED) and (
                marks.get(Mark.ORIGIN) != MODEL_LABELLED
            )
            if text and not is_as_exported:
                values[Field.TEXT] = text
            elif text and row and Field.TEXT not in values:
                self._inherited.append((row, text))
            self._result.transcribed += bool(text)
            # Another program's glyph that has only a machine's text has a machine's box too.
            is_read = not marks and not text and is_unsure(glyph)
            if (self._is_peoples_box(glyph) and not is_read) or (values and row is None):
                values[Field.BOX] = box_text(box)
                drawn.append(box)
            if values:
                self._say(self._target(row) if row else self._act.draw(is_region=False), values)
        for row in rest:
            if not self._rows.said_of(row) and any(_gives_way(row.box, box) for box in drawn):
                self._say(self._target(row), {Field.BOX: None})

    def _match(
        self, placed: Sequence[tuple[Glyph, Box, str | None]]
    ) -> tuple[dict[int, Character], list[Character]]:
        """By a glyph's place, the character that it is. Also those that no glyph is."""
        by_found = {one.found_box: one for one in self._rows.characters if one.found_box}
        rows = {}
        for place, (glyph, _, _) in enumerate(placed):
            if row := by_found.pop(self._found(glyph.marks.get(Mark.FOUND)) or "", None):
                rows[place] = row
        taken = set(rows.values())
        free = [
            one
            for one in self._rows.characters
            if one.is_present
            and one not in taken
            and (self._target(one), Field.BOX) not in self._spoken
        ]
        left = [place for place in range(len(placed)) if place not in rows]
        pairs = pair_boxes([placed[place][1] for place in left], [one.box for one in free])
        rows |= {left[new]: free[old] for new, old in pairs.items()}
        paired = set(pairs.values())
        return rows, [one for at, one in enumerate(free) if at not in paired]

    def _take_lines(self) -> None:
        lines: list[tuple[Line, Role | None]] = [
            (line, block.role) for block in self._document.blocks for line in block.lines
        ]
        present = [one for one in self._rows.characters if one.is_present]
        held = defaultdict(list, self._placing.members([line for line, _ in lines], present))
        unboxed = set(map(id, self._unboxed))
        for place, (line, role) in enumerate(lines):
            if id(line) not in unboxed or (text := self._text(line)) is None:
                continue
            members, own = held[place], by_people(line, self._is_checked)
            if (box := self._placing.box(line)) is None:
                self._result.unplaced += 1
            elif len(members) == len(own):
                for row, name in zip(members, own, strict=True):
                    self._result.transcribed += bool(name)
                    if name and name != row.text:
                        self._say(self._target(row), {Field.TEXT: name})
            else:
                self._result.misfits += 1
                inside = {one for one in present if contains(box, centre(one.box))}
                if members and inside != set(members):  # A slanting line's box takes in others.
                    box = around(one.box for one in members)
                self._label_region(
                    box, {Field.TEXT: text, **({Field.ROLE: role.value} if role else {})}
                )


def _gives_way(found: Box, drawn: Box) -> bool:
    return 2 * shared_area(found, drawn) >= min(area(found), area(drawn))
