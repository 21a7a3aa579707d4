"""How what is said of a file at one location changes its image's labels."""

from collections.abc import Sequence
from typing import Any

from calliindex.store.models import Label, Location, Origin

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
