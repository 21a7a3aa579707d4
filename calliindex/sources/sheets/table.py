"""Reading a table as people save it, down to numbered rows of named cells."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from calliindex.errors import BadInputError
from calliindex.sources.encodings import decode_text
from calliindex.sources.sheets.cells import text_key, unguard
from calliindex.sources.sheets.headings import METADATA, Column, Headings, Rank, heading_key
from calliindex.sources.sheets.limits import sheet_limits
from calliindex.sources.sheets.nobody import is_nobody
from calliindex.sources.sheets.workbook import is_workbook, read_worksheets
from calliindex.vocabulary import StyleNames

HEADER_WITHIN_ROWS = 50
_END = "end of sheet\x1e"
_NO_HEADER = (
    'the sheet needs a header row with a "path" column; '
    "rename the one that names the files, or give --column NAME=path"
)
_STYLES = StyleNames()

_Line = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it, from 1."""
    cells: dict[str, str]
    """The cells that are not empty, as typed, by field or `Column.metadata_key`."""
    blank: tuple[str, ...] = ()
    """The named columns whose cells are empty."""
    fault: str | None = None
    """Why the cells cannot be trusted to be in their columns."""
    worksheet: str | None = None
    """Set where several are read."""
    places: Mapping[str, str] = field(default_factory=dict)
    """The keys of the cells that may give a "page" and a "box"."""

    @property
    def place(self) -> str:
        return _place(self.number, self.worksheet)


class Table(list[Row]):
    def __init__(self, chosen: Mapping[str, str]) -> None:
        super().__init__()
        self.notes: list[str] = []
        """How its columns were taken, unless that is plain, and what was passed over."""
        self.unused_columns = list(chosen)
        """The headings that were given a field, and that it lacks."""


def read_table(
    data: bytes, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> Table:
    """The rows below the header of a CSV or TSV file, or of each worksheet that has one.

    `columns` gives the fields of headings, in place of those that they would have.
    """
    if len(data) > (most := sheet_limits().file_mb) * 2**20:
        raise BadInputError(f"the sheet is larger than {most} MB; use the command line")
    table, headings = Table(columns or {}), Headings(columns or {})
    if is_workbook(data):
        grids = _worksheets(data, headings, table.notes)
    else:
        grids = {"": _delimited(decode_text(data, encoding), headings)}
    for title, grid in grids.items():
        for header, lines in _sections(grid, headings):
            _add_section(table, header, lines, headings, title if len(grids) > 1 else None)
    table.notes = list(dict.fromkeys(table.notes))
    return table


def _worksheets(data: bytes, headings: Headings, notes: list[str]) -> dict[str, list[list[str]]]:
    grids = {}
    for title, grid in read_worksheets(data).items():
        if grid is None:
            notes.append(f'worksheet "{title}" is hidden, and was passed over')
        elif find_header(grid, headings):
            grids[title] = grid
        elif any(map(any, grid)):
            notes.append(f'worksheet "{title}" has no "path" column, and was passed over')
    if not grids:
        raise BadInputError(_NO_HEADER)
    return grids


def _delimited(text: str, headings: Headings) -> list[list[str]]:
    fits = {}
    for delimiter in ",;\t":
        with suppress(csv.Error):  # A wrong delimiter can make one cell of everything.
            if header := find_header(delimited_rows(text, delimiter), headings):
                fits[delimiter] = len(headings.claims(header[1])), len(header[1])
    if fits:
        return list(_split(text, max(fits, key=fits.__getitem__)))
    if text.lstrip().startswith("<"):
        raise BadInputError("the sheet is HTML or XML, which is not read; save it as XLSX or CSV")
    raise BadInputError(_NO_HEADER)


def delimited_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    # A quote that is never closed swallows every later row, and with them this marker.
    reader = delimited_rows(f"{text}\n{_END}", delimiter)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise BadInputError(f"row {number} opens a quotation that is never closed")
            yield [unguard(cell) for cell in cells]
    except csv.Error as error:
        raise BadInputError(f"row {number + 1} cannot be read: {error}") from error


def find_header(grid: Iterable[list[str]], headings: Headings) -> _Line | None:
    """The first row that names a path column, unless it is a title, such as "Scan" alone."""
    lone = None
    for number, cells in enumerate(islice(grid, HEADER_WITHIN_ROWS), start=1):
        claims = headings.claims(cells)
        if "path" in claims:
            if len(claims) > 1 or claims["path"][0][0] < Rank.CATALOGUE:
                return number, cells
            lone = lone or (number, cells)
    return lone


def _sections(grid: list[list[str]], headings: Headings) -> Iterator[tuple[_Line, list[_Line]]]:
    """Each header with its rows. Tables that were pasted together have a header each."""
    header = find_header(grid, headings)
    assert header is not None
    path_heading = _bare(header[1][headings.claims(header[1])["path"][0][2]])
    lines: list[_Line] = []
    for number, cells in enumerate(grid[header[0] :], start=header[0] + 1):
        if path_heading in map(_bare, cells) and _is_header_too(cells, header[1], headings):
            yield header, lines
            header, lines = (number, cells), []
        else:
            lines.append((number, cells))
    yield header, lines


def _is_header_too(cells: list[str], header: list[str], headings: Headings) -> bool:
    same = set(map(heading_key, cells)) | {""} == set(map(heading_key, header)) | {""}
    # One heading in Chinese may well be some row's character or title.
    own = [claims for claims in headings.claims(cells).values() if claims[0][0] <= Rank.OURS]
    return same or len(own) > 1


def _bare(cell: str) -> str:
    """Joined files keep their byte order marks, and a quote after one is not taken off."""
    return cell.strip('\ufeff" ').lower()


def _add_section(
    table: Table, header: _Line, lines: list[_Line], headings: Headings, worksheet: str | None
) -> None:
    named = headings.columns(header[1], _place(header[0], worksheet))
    columns = [
        column if _holds_its_field(column, position, lines) else Column(column.heading)
        for position, column in enumerate(named)
    ]
    keys = [column.field or column.metadata_key for column in columns]
    rows = (_name_cells(line, columns, keys, worksheet) for line in lines)
    places = {place: one.metadata_key for one in columns if (place := headings.place(one))}
    table += [replace(row, places=places) if places else row for row in rows if row.cells]
    present = {heading_key(column.heading) for column in columns}
    table.unused_columns = [one for one in table.unused_columns if heading_key(one) not in present]
    if any(
        column.field is None or column.rank != Rank.OURS for column in columns if column.heading
    ):
        taken = (f'"{one.heading}" as {one.field or METADATA}' for one in columns if one.heading)
        where = f' of worksheet "{worksheet}"' if worksheet else ""
        table.notes.append(f"columns{where} were taken thus: {', '.join(taken)}")


def _holds_its_field(column: Column, position: int, lines: list[_Line]) -> bool:
    """A catalogue's "Script" may be a language, its "Characters" a count."""
    if column.rank != Rank.CATALOGUE or column.field not in ("style", "character"):
        return True
    values = {cells[position].strip() for _, cells in lines if position < len(cells)} - {""}
    return not values or any(map(_STYLES.find if column.field == "style" else _has_han, values))


def _has_han(text: str) -> bool:
    return any(unicodedata.category(letter) == "Lo" for letter in text)


def _name_cells(line: _Line, columns: list[Column], keys: list[str], worksheet: str | None) -> Row:
    number, cells = line
    values = [cell.strip() for cell in cells]
    named: dict[str, str] = {}
    for position, (column, key, value) in enumerate(zip(columns, keys, values, strict=False), 1):
        if not value or (key == "writer" and is_nobody(value)):
            continue
        if key == "style" and column.rank == Rank.CATALOGUE and not _STYLES.find(value):
            key = column.metadata_key
        key = key or f"column {position}"
        earlier = named.setdefault(key, value)
        if text_key(earlier) != text_key(value):
            named[key] = f"{earlier}; {value}"
    blank = tuple(dict.fromkeys(key for key in keys if key and key not in named))
    fault = "it has more cells than the header; quote any text with a comma"
    return Row(number, named, blank, fault if any(values[len(columns) :]) else None, worksheet)


def _place(number: int, worksheet: str | None) -> str:
    return f'row {number} of worksheet "{worksheet}"' if worksheet else f"row {number}"
