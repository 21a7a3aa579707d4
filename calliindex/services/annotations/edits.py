"""What a person can do to an image, a page, a region or a character. Each act can be undone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from calliindex.containers import Box, around, box_text, parse_box
from calliindex.errors import UsageError
from calliindex.services.annotations import current, names, styles
from calliindex.services.annotations.corrections import ConflictError
from calliindex.services.annotations.page_rows import PageRows, firmest, load_pages
from calliindex.services.annotations.targets import Target, misplacement, read_box
from calliindex.services.context import Context
from calliindex.sources.labelling import tidy_name, tidy_transcription
from calliindex.sources.sheets.nobody import is_nobody
from calliindex.store import queue
from calliindex.store.models import Annotation, Character, Correction, Origin, Region
from calliindex.transcription import split_characters
from calliindex.vocabulary import DATE, METADATA, Field, Role, fold, target_name

Values = Mapping[str, str | None]
"""By `Field`, or `DATE`. None says that there is none, whatever a wider label says."""

_MOST_PARTS = 100
_INHERITED = (Field.STYLE, Field.WRITER, Field.ROLE)


@dataclass
class Edit:
    change: int | None = None
    """What `undo` takes. None if all was as asked already."""
    targets: list[str] = field(default_factory=list)
    """The characters or regions that there now are in place of those edited."""


class Act:
    """The annotations of one correction, on one image.

    `seen` is the image's `latest_annotation` when the person looked at it. With it, the act is
    refused if it would override anything that has been said since.
    """

    def __init__(self, session: Session, target: Target, seen: int | None = None) -> None:
        self.session, self.edit = session, Edit()
        self._now = queue.now(session)
        if not current.lock_labels(session, [target.image_id]):
            raise ConflictError("That image has just been removed.")
        self._rows = next(load_pages(session, [target.page_id]))[0] if target.page_id else None
        since = select(Annotation).filter_by(image_id=target.image_id, ending=None)
        self._unseen = (
            [] if seen is None else session.scalars(since.where(Annotation.id > seen)).all()
        )

    @property
    def rows(self) -> PageRows:
        if self._rows is None or not self._rows.page.width:
            raise UsageError("Name a page that has been described.")
        return self._rows

    def row_of(self, target: Target) -> Character | Region:
        if not target.is_boxed or target.page_id != self.rows.page.id:
            raise UsageError(
                "Name characters or regions of one page, as character:ID or region:ID."
            )
        if target.character_id:
            found = [one for one in self.rows.characters if one.id == target.character_id]
            if found and found[0].is_present:
                return found[0]
        for region in self.rows.regions:
            if region.id == target.region_id and region.box:
                return region
        raise ConflictError("That has been deleted; undo the deletion first.")

    def box_of(self, target: Target) -> Box:
        row = self.row_of(target)
        return row.box if isinstance(row, Character) else parse_box(str(row.box))

    def draw(self, is_region: bool) -> Target:
        page = self.rows.page
        row = Region(page_id=page.id) if is_region else self.rows.add_character(self.session)
        self.session.add(row)
        self.session.flush()
        ids = {"region_id" if is_region else "character_id": row.id}
        return Target(page.image_id, page.id, **ids)

    def say(self, target: Target, values: Values) -> None:
        if any(_would_override(one, target, values) for one in self._unseen):
            raise ConflictError("Somebody has changed that since you looked at it; look again.")
        said = self.said(target)
        for name, value in values.items():
            if (
                name == Field.BOX
                and value
                and (cause := misplacement(parse_box(value), self.rows.page))
            ):
                raise UsageError(f"{cause.capitalize()}.")
            before = said.get(name)
            if before and (names.value_of(self.session, before), before.origin) == (
                value,
                Origin.CORRECTED,
            ):
                continue
            self.session.add(
                self._annotation(target, name, value, self._shown(target, name, before))
            )
        if target.is_boxed and values.get(Field.BOX, "") is not None:
            self.edit.targets.append(target_name(target.region_id, target.character_id))

    def said(self, target: Target) -> dict[str, Annotation]:
        if self._rows and target.page_id:
            return firmest(self._rows.annotations.get((target.region_id, target.character_id), ()))
        return firmest(current.live_annotations(self.session, [target.image_id])[target.image_id])

    def _shown(self, target: Target, name: str, before: Annotation | None) -> str | None:
        """What a person saw there, for the history."""
        if before or not target.is_boxed or name not in (Field.BOX, Field.ROLE):
            return names.value_of(self.session, before) if before else None
        row = self.session.get_one(
            *((Region, target.region_id) if target.region_id else (Character, target.character_id))
        )
        assert isinstance(row, Character | Region)
        return row.found_box if name == Field.BOX else row.role

    def _annotation(
        self, target: Target, name: str, value: str | None, old: str | None
    ) -> Annotation:
        if self.edit.change is None:
            self.session.add(correction := Correction(image_id=target.image_id))
            self.session.flush()
            self.edit.change = correction.id
        one = Annotation(**vars(target), field=str(name), value=value, old_value=old)
        one.origin, one.correction_id, one.made_at = (
            Origin.CORRECTED.value,
            self.edit.change,
            self._now,
        )
        if value and name == Field.WRITER:
            one.writer_id = names.writer_ids(self.session, [value])[value]
        if value and name == Field.WORK:
            one.work_id = names.work_id(self.session, value)
        return one


def latest_annotation(session: Session, image_id: int) -> int:
    """Its id. One image's annotations are made under one lock, so their ids are in order."""
    return session.scalar(select(func.max(Annotation.id)).filter_by(image_id=image_id)) or 0


def _would_override(said: Annotation, target: Target, values: Values) -> bool:
    other = Target(said.image_id, said.page_id, said.region_id, said.character_id)
    is_wider = target.page_id and not other.character_id and other.page_id in (None, target.page_id)
    if other == target:  # Whatever is said of a box was said of it where it was.
        return said.field in values or Field.BOX in (said.field, *values)
    return bool(is_wider) and said.field in values and said.field != Field.BOX


@contextmanager
def acting(context: Context, target: Target, seen: int | None = None) -> Iterator[Act]:
    with context.database.write() as session:
        queue.set_bulk(session, False)
        yield Act(session, target, seen)
        session.flush()
        current.settle(session, [target.image_id], [target.page_id] if target.page_id else None)


def annotate(
    context: Context, targets: Sequence[Target], values: Values, seen: int | None = None
) -> Edit:
    """Say the same of an image or a page, or of some characters or regions of one page."""
    if not values or not targets:
        raise UsageError("Give a target, and something to say of it.")
    checked = [check_values(context, target, values) for target in targets]
    with acting(context, targets[0], seen) as act:
        for target, own in zip(targets, checked, strict=True):
            if target.is_boxed or len(targets) > 1:
                act.row_of(target)
            act.say(target, own)
    return act.edit


def add(context: Context, page: Target, box: Box, values: Values, is_region: bool = False) -> Edit:
    """Draw a character that was missed, or a region, which holds the characters that lie in it."""
    kind = replace(page, **{"region_id" if is_region else "character_id": -1})
    checked = check_values(context, kind, {**values, Field.BOX: box_text(box)})
    with acting(context, page) as act:
        act.say(act.draw(is_region), checked)
    return act.edit


def delete(context: Context, targets: Sequence[Target], seen: int | None = None) -> Edit:
    """A region that the finder made takes its characters with it. One that was drawn does not."""
    with acting(context, _first(targets, 1), seen) as act:
        for target in dict.fromkeys(targets):
            act.row_of(target)
            act.say(target, {Field.BOX: None})
    return act.edit


def split(
    context: Context, target: Target, boxes: Sequence[Box] = (), seen: int | None = None
) -> Edit:
    """Into these boxes, or else into halves of its longer side. The first part keeps the id."""
    if len(boxes) == 1 or len(boxes) > _MOST_PARTS:
        raise UsageError(f"Give 2 to {_MOST_PARTS} boxes, or none for halves.")
    with acting(context, target, seen) as act:
        row = act.row_of(target)
        first, *rest = boxes or _halves(act.box_of(target))
        said = act.rows.said_of(row)
        inherited: dict[str, str | None] = {
            key: names.value_of(act.session, said[key]) for key in _INHERITED if key in said
        }
        if row.role != Role.MAIN:
            inherited[Field.ROLE] = row.role
        act.say(target, {Field.BOX: box_text(first)})
        for box in rest:
            act.say(act.draw(isinstance(row, Region)), {Field.BOX: box_text(box), **inherited})
    return act.edit


def merge(context: Context, targets: Sequence[Target], seen: int | None = None) -> Edit:
    """The first keeps its id and its labels, and grows to hold the rest."""
    targets = list(dict.fromkeys(targets))
    if len({bool(target.region_id) for target in targets}) > 1:
        raise UsageError("Merge characters with characters, or regions with regions.")
    with acting(context, _first(targets, 2), seen) as act:
        act.say(targets[0], {Field.BOX: box_text(around(map(act.box_of, targets)))})
        for target in targets[1:]:
            act.say(target, {Field.BOX: None})
    return act.edit


def _first(targets: Sequence[Target], fewest: int) -> Target:
    if len(targets) < fewest:
        raise UsageError(f"Name at least {fewest} different character(s) or region(s).")
    return targets[0]


def _halves(box: Box) -> list[Box]:
    x, y, width, height = box
    if height >= width:
        return [(x, y, width, height // 2), (x, y + height // 2, width, height - height // 2)]
    return [(x, y, width // 2, height), (x + width // 2, y, width - width // 2, height)]


def check_values(context: Context, target: Target, values: Values) -> Values:
    allowed = [Field.STYLE, Field.WRITER, Field.TEXT, *([Field.BOX, Field.ROLE] * target.is_boxed)]
    allowed += [Field.WORK, DATE] * (target.page_id is None)  # type: ignore[list-item]
    for name in values.keys() - set(allowed):
        shown = ", ".join(one.removeprefix(METADATA) for one in allowed)
        raise UsageError(f"That has no {name.removeprefix(METADATA)} of its own, only a {shown}.")
    checked = {name: _value(context, name, value) for name, value in values.items()}
    text = checked.get(Field.TEXT)
    if target.character_id and text and len(split_characters(text)) != 1:
        raise UsageError(f'"{text:.20}" is not one character.')
    return checked


def _value(context: Context, name: str, value: str | None) -> str | None:
    if name == Field.BOX:
        return box_text(read_box(value or ""))
    if name == Field.ROLE:
        for role in Role:
            if fold(value or "") in (fold(role), fold(role.name)):
                return role.value
        raise UsageError(f"A role is one of {', '.join(Role)}.")
    if value is None or (name == Field.WRITER and is_nobody(value)):
        return None
    if name == Field.STYLE:
        return styles.require(context, value)
    return tidy_transcription(value) if name == Field.TEXT else tidy_name(value)


def values_of(clear: Sequence[str] = (), **given: str | None) -> Values:
    """From options that may each be left out, and the names of fields that are to have no value."""
    if both := [name for name in clear if given.get(name) is not None]:
        raise UsageError(f"Give the {both[0]} a value or clear it, not both.")
    values = dict.fromkeys(clear) | {name: one for name, one in given.items() if one is not None}
    return {DATE if name == "date" else name: value for name, value in values.items()}
