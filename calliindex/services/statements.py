"""How what is said of a file at one location changes its image's labels."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import aliased

from calliindex.services.context import Context
from calliindex.sources.base import Labels
from calliindex.store.models import Image, Label, Location, Origin

_NAMES = ("writer", "character", "work")


def apply_statement(
    location: Location, label: Label, elsewhere: Sequence[dict[str, Any]] = ()
) -> str | None:
    """Apply only what is newly said, so that repeating a sheet never undoes a correction.

    `elsewhere` is what its source said of the image before it moved here.
    Returns a note if that met an older label.
    """
    said, before = location.said, dict(location.applied or {})
    old = {column: getattr(label, column) for column in ("style", *_NAMES)}
    emptied = set(said.get("blank", [])) - set(before.pop("blank", []))
    for column in emptied - said.keys():
        _withdraw(column, before, label)
    news = {key: value for key, value in said.items() if before.get(key) != value}
    for column in news.keys() & _NAMES:
        if old[column] is None or all(news[column] != one.get(column) for one in elsewhere):
            setattr(label, column, news[column])
    label.fields = label.fields | news.get("fields", {})
    refusal = _apply_style(news, label, is_revision=location.applied is not None)
    location.applied = before | said

    notes = [
        f'its {column} changed from "{value}" to "{getattr(label, column) or ""}"'
        for column, value in old.items()
        if value not in (None, getattr(label, column))
    ]
    return "; ".join(filter(None, [*notes, refusal])) or None


def restate(context: Context, uris: Sequence[str], options: Labels) -> None:
    """Let options that are given again count as news, where a copy elsewhere has overruled them.

    Corrections stand, since no location gave those.
    """
    copy = aliased(Location)
    for column in ("style", "writer", "character"):
        if not (value := getattr(options, column)):
            continue
        current = getattr(Label, column)
        overruled = (
            select(Location)
            .join(Image, Image.sha256 == Location.sha256)
            .join(Label)
            .join(copy, (copy.sha256 == Location.sha256) & (copy.id != Location.id))
            .where(Location.uri.in_(uris), Location.applied[column].as_string() == value)
            .where(current != value, copy.applied[column].as_string() == current)
        )
        if column == "style":
            overruled = overruled.where(Label.origin != Origin.CORRECTED.value)
        with context.database.write() as session:
            for location in session.scalars(overruled).unique().all():
                location.said = _without(column, location.said)
                location.applied = _without(column, location.applied or {})


def _without(column: str, said: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in said.items() if key != column}


def _withdraw(column: str, before: dict[str, Any], label: Label) -> None:
    """Take back what this location once said, unless something else has been said since."""
    if column not in ("style", *_NAMES):
        stated = before.get("fields", {}).get(column)
        label.fields = {k: v for k, v in label.fields.items() if (k, v) != (column, stated)}
    elif (stated := before.pop(column, None)) and stated == getattr(label, column):
        if column != "style":
            setattr(label, column, None)
        elif label.origin != Origin.CORRECTED:
            label.style, label.origin = None, Origin.FOLDER.value


def _apply_style(news: dict[str, Any], label: Label, is_revision: bool) -> str | None:
    origin = Origin.STATED if "style" in news else Origin.FOLDER
    style = news.get("style") or news.get("folder_style")
    if style and (origin >= label.origin or (is_revision and origin == Origin.STATED)):
        label.style, label.origin = style, origin.value
    elif style and style != label.style:
        return f'its style stays "{label.style or "unlabelled"}", not "{style}"'
    return None
