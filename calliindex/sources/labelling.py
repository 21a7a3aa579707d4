"""Which files of a source are scans, and what their labels are."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from calliindex.errors import BadInputError, CalliindexError, UsageError
from calliindex.sources.base import Entry, Labels, Source
from calliindex.sources.sheet import Sheet, path_key
from calliindex.sources.table import decode_text, read_table
from calliindex.vocabulary import StyleNames, fold

SHEET_NAMES = ("labels.csv", "labels.tsv", "labels.xlsx")
STYLES_NAME = "styles.txt"
MAX_NAME_LENGTH = 500
_SYSTEM_NAMES = {"thumbs.db", "desktop.ini", ".ds_store", "__macosx"}


def is_system_file(path: str) -> bool:
    """Whether an operating system left this file, not a person."""
    return any(
        part in _SYSTEM_NAMES or part.startswith(("._", "~$")) for part in path.lower().split("/")
    )


def tidy_name(name: str) -> str:
    """A typed name in the form that a sheet's cell would have."""
    tidy = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(tidy) <= MAX_NAME_LENGTH or re.search("[\0\ud800-\udfff]", tidy):
        raise UsageError(f"A name must be 1 to {MAX_NAME_LENGTH} letters of valid text.")
    return tidy


def shown_name(name: str) -> str:
    """What the user typed for a source, without any login in it."""
    return re.sub(r"(?<=://)[^/]*@", "", name)


def sheet_folder(path: str) -> str | None:
    """For a label sheet, its folder with a final slash, or "" at the root. Otherwise None."""
    folder, slash, name = path.rpartition("/")
    return folder + slash if name.lower() in SHEET_NAMES and not is_system_file(path) else None


def declared_styles(source: Source, encoding: str | None) -> list[str]:
    """The further styles that a source brings with it, one a line."""
    entry = source.find(STYLES_NAME)
    try:
        lines = decode_text(entry.read(), encoding).splitlines() if entry else []
        return [tidy_name(line) for line in lines if fold(line)]
    except CalliindexError as error:
        raise BadInputError(f"{STYLES_NAME}: {error}") from error


class Labeller:
    """Labels from a sheet first, then the command's options, the source itself and folder names.

    A sheet speaks for the files in its folder and below. It is parsed when it is first needed.
    """

    def __init__(
        self,
        source: Source,
        styles: StyleNames,
        defaults: Labels | None = None,
        named_sheet: Callable[[], Sheet | None] | None = None,
        encoding: str | None = None,
    ) -> None:
        self._source = source
        self._styles = styles
        self._defaults = defaults or Labels()
        self._named_sheet = named_sheet
        self._encoding = encoding
        self._entries: dict[str, dict[str, Entry]] = {}
        self._parsed: dict[str, Sheet | BadInputError] = {}
        self.root_sheets = [entry for name in SHEET_NAMES if (entry := source.find(name))]
        for entry in self.root_sheets:
            self.add_sheet(entry)

    def add_sheet(self, entry: Entry) -> None:
        folder = sheet_folder(entry.path)
        if folder or (folder == "" and not self._named_sheet):
            self._entries.setdefault(folder, {})[entry.uri] = entry

    def sheet(self, entry: Entry) -> Sheet | None:
        """The sheet in this file, or None if one that was named takes its place."""
        if entry.uri not in self._entries.get(sheet_folder(entry.path) or "", {}):
            return None
        if entry.uri not in self._parsed:
            try:
                rows = read_table(entry.read(), self._encoding)
                self._parsed[entry.uri] = Sheet(entry.path, rows, self._styles)
            except BadInputError as error:
                self._parsed[entry.uri] = BadInputError(f"{entry.path}: {error}")
        parsed = self._parsed[entry.uri]
        if isinstance(parsed, BadInputError):
            raise parsed.with_traceback(None)
        return parsed

    def labels(self, entry: Entry) -> Labels:
        said, own, defaults = (
            self._from_sheets(entry.path),
            entry.labels or Labels(),
            self._defaults,
        )
        style = said.style or defaults.style
        labels = replace(
            said,
            style=style,
            writer=said.writer or defaults.writer,
            character=said.character or defaults.character,
            work=said.work or own.work,
            fields=own.fields | said.fields,
            folder_style=None if style or entry.labels else self._folder_style(entry.path),
        )
        _check_text(labels)
        return labels

    def _from_sheets(self, path: str) -> Labels:
        folders = ["", *(path[: slash.end()] for slash in re.finditer("/", path))]
        sheets = [(self._named_sheet() if self._named_sheet else None, "")] + [
            (self.sheet(entry), folder)
            for folder in folders
            for entry in self._entries.get(folder, {}).values()
        ]
        found = [
            (sheet, said)
            for sheet, folder in sheets
            if sheet and (said := sheet.labels(path[len(folder) :], partial(self._has, folder)))
        ]
        for sheet, said in found[1:]:
            if replace(said, blank=[]) != replace(found[0][1], blank=[]):
                raise BadInputError(f"{found[0][0].name} and {sheet.name} label it differently")
        return found[0][1] if found else Labels()

    def _has(self, folder: str, key: str) -> bool:
        return path_key(folder + key) in self._paths

    @cached_property
    def _paths(self) -> set[str]:
        """Listed only if some row differs from a file's name in letter case alone."""
        return {path_key(entry.path) for entry in self._source.entries()}

    def _folder_style(self, path: str) -> str | None:
        folders = [self._source.name, *path.split("/")[:-1]]
        return next(filter(None, map(self._styles.find, reversed(folders))), None)


def _check_text(labels: Labels) -> None:
    names = [name for name in (labels.writer, labels.character, labels.work) if name]
    if any(len(name) > MAX_NAME_LENGTH for name in names):
        raise BadInputError(f"a writer, character or work is over {MAX_NAME_LENGTH} letters long")
    if any("\0" in text for text in (*names, *labels.fields, *labels.fields.values())):
        raise BadInputError("its labels hold a NUL character")
