"""What a person can choose about how a draft's sheets are read."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from calliindex.errors import CalliindexError
from calliindex.services.intake.draft_source import open_unchecked
from calliindex.services.intake.drafts import Draft
from calliindex.settings import Settings
from calliindex.sources.encodings import decode_text
from calliindex.sources.labelling import sheet_folder
from calliindex.sources.sheets.headings import Headings, heading_key
from calliindex.sources.sheets.limits import as_uploaded, sheet_limits
from calliindex.sources.sheets.table import HEADER_WITHIN_ROWS, delimited_rows, find_header
from calliindex.sources.sheets.workbook import is_workbook, read_worksheets

_READING = re.compile(r'"([^"]*)" \(--encoding ([\w-]+)\)')
_MOST_SHEETS = 10
_MOST_HEADINGS = 60


def readings_in(causes: Iterable[str]) -> dict[str, str]:
    """By encoding, how the first text that was refused as uncertain could read."""
    found = next(filter(None, map(_READING.findall, causes)), [])
    return {encoding: text for text, encoding in found}


@as_uploaded()
def headings_of(settings: Settings, draft: Draft, encoding: str | None) -> list[str]:
    """Also of a sheet that is refused for its headings. The dry run reports any other fault."""
    found: dict[str, str] = {}
    with suppress(CalliindexError):
        for data in _sheets(settings, draft, encoding):
            for heading in filter(None, map(str.strip, _header(data, encoding))):
                found.setdefault(heading_key(heading), heading)
    return list(found.values())[:_MOST_HEADINGS]


def _sheets(settings: Settings, draft: Draft, encoding: str | None) -> Iterator[bytes]:
    if draft.sheet:
        yield draft.read(draft.sheet[1])
    with open_unchecked(settings, draft, encoding) as source:
        folders = ((entry, sheet_folder(entry.path)) for entry in source.entries())
        inside = (one for one, folder in folders if folder or (folder == "" and not draft.sheet))
        for entry in islice(inside, _MOST_SHEETS):
            yield entry.read()


def _header(data: bytes, encoding: str | None) -> list[str]:
    """The row that names a path column, or else the first of the fullest rows."""
    if len(data) > sheet_limits().file_mb * 2**20:
        return []
    tops: list[list[list[str]]] = []
    if is_workbook(data):
        tops += [grid[:HEADER_WITHIN_ROWS] for grid in read_worksheets(data).values() if grid]
    else:
        text = decode_text(data, encoding)
        for delimiter in ",;\t":
            with suppress(csv.Error):
                tops.append(list(islice(delimited_rows(text, delimiter), HEADER_WITHIN_ROWS)))
    headers = [header[1] for top in tops if (header := find_header(top, Headings({})))]
    rows = headers or [row for top in tops for row in top]
    return max(rows, key=lambda row: sum(map(bool, row)), default=[])
