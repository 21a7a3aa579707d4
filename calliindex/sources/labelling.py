"""Which files of a source are scans, and what their labels are."""

import re
import unicodedata
from dataclasses import dataclass, field, replace

from calliindex.errors import BadInputError, UsageError
from calliindex.sources.base import Labels, Source
from calliindex.sources.sheet import Sheet
from calliindex.sources.table import read_table
from calliindex.vocabulary import StyleNames

SHEET_NAME = "labels.csv"
MAX_NAME_LENGTH = 500
_SYSTEM_NAMES = {"thumbs.db", "desktop.ini", ".ds_store", "__macosx"}


def is_system_file(path: str) -> bool:
    """Whether an operating system left this file, not a person."""
    return any(part in _SYSTEM_NAMES or part.startswith("._") for part in path.lower().split("/"))


def tidy_name(name: str) -> str:
    """A typed name in the form that a sheet's cell would have."""
    tidy = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(tidy) <= MAX_NAME_LENGTH or re.search("[\0\ud800-\udfff]", tidy):
        raise UsageError(f"A name must be 1 to {MAX_NAME_LENGTH} letters of valid text.")
    return tidy


def own_sheet(source: Source, styles: StyleNames, encoding: str | None = None) -> Sheet | None:
    """The sheet at the source's root, if it has one."""
    entry = source.find(SHEET_NAME)
    if entry is None:
        return None
    try:
        return Sheet(entry.path, read_table(entry.read(), encoding), styles)
    except BadInputError as error:
        raise BadInputError(f"{entry.path}: {error}") from error


@dataclass(frozen=True)
class Labeller:
    """Labels from the sheet first, then from the command's options, then from folder names."""

    source_name: str
    styles: StyleNames
    sheet: Sheet | None = None
    defaults: Labels = field(default_factory=Labels)

    def labels(self, path: str) -> Labels:
        said = self.sheet.labels(path) if self.sheet else Labels()
        style = said.style or self.defaults.style
        labels = replace(
            said,
            style=style,
            writer=said.writer or self.defaults.writer,
            character=said.character or self.defaults.character,
            folder_style=None if style else self._folder_style(path),
        )
        _check_text(labels)
        return labels

    def _folder_style(self, path: str) -> str | None:
        folders = [self.source_name, *path.split("/")[:-1]]
        return next(filter(None, map(self.styles.find, reversed(folders))), None)


def _check_text(labels: Labels) -> None:
    names = [name for name in (labels.writer, labels.character, labels.work) if name]
    if any(len(name) > MAX_NAME_LENGTH for name in names):
        raise BadInputError(f"a writer, character or work is over {MAX_NAME_LENGTH} letters long")
    if any("\0" in text for text in (*names, *labels.fields, *labels.fields.values())):
        raise BadInputError("its labels hold a NUL character")
