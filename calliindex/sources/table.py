"""Reading a table as people save it, down to numbered rows of named cells."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import chardet

from calliindex.errors import BadInputError, UsageError
from calliindex.sources.cells import unguard
from calliindex.vocabulary import fold

_HEADINGS = {
    "path": "path file filename filepath 路径 路徑 文件 文件名 文件路径 "
    "檔案 檔名 檔案名稱 檔案路徑 ファイル名",
    "style": "style 书体 書體 書体 字体 字體 风格 風格",
    "writer": "writer calligrapher 书家 書家 书法家 書法家 书写者 書寫者 作者 筆者",
    "character": "character char 字 字符 汉字 漢字 文字 单字 單字",
    "work": "work 作品 作品名 作品名称 作品名稱",
    "case": "case 案例 案件",
}
_COLUMN_BY_HEADING = {
    fold(heading): column for column, headings in _HEADINGS.items() for heading in headings.split()
}
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be gb18030 big5hkscs cp932 cp1252"
_HEADER_WITHIN_ROWS = 50
_END = "end of sheet\x1e"
_NO_HEADER = 'the sheet needs a header row with a "path" column'


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it, from 1."""
    cells: dict[str, str]
    """The cells that are not empty, by column."""
    blank: tuple[str, ...] = ()
    """The named columns whose cells are empty."""
    fault: str | None = None
    """Why the cells cannot be trusted to be in their columns."""


def read_table(data: bytes, encoding: str | None = None) -> list[Row]:
    """The rows of a CSV, TSV or XLSX file below the header: the first row with a `path` column."""
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(data)
    text = decode_text(data, encoding)
    for delimiter in ",;\t":
        with suppress(csv.Error):  # A wrong delimiter can make one cell of everything.
            if _find_header(enumerate(_reader(text, delimiter), start=1)):
                return _name_rows(_split(text, delimiter)) or []
    raise BadInputError(_NO_HEADER)


def _read_workbook(data: bytes) -> list[Row]:
    from calliindex.sources.workbook import read_worksheets

    named = {title: _name_rows(lines) for title, lines in read_worksheets(data).items()}
    tables = {title: rows for title, rows in named.items() if rows is not None}
    if len(tables) > 1:
        raise BadInputError(f"the worksheets {' and '.join(tables)} each have a header; keep one")
    if not tables:
        raise BadInputError(_NO_HEADER)
    return tables.popitem()[1]


def decode_text(data: bytes, encoding: str | None) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    try:
        return data.decode(encoding or guess["encoding"] or "utf-8")
    except LookupError as error:
        raise UsageError(f'"{encoding}" is not a text encoding; try utf-8, gbk or big5.') from error
    except UnicodeError as error:
        raise BadInputError(
            "the sheet's text cannot be decoded; save it as UTF-8 or XLSX, or give --encoding"
        ) from error


def _reader(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    # A quote that is never closed swallows every later row, and with them this marker.
    reader = _reader(f"{text}\n{_END}", delimiter)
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


def _name_rows(lines: Iterable[list[str]]) -> list[Row] | None:
    numbered = enumerate(lines, start=1)
    columns = _find_header(numbered)
    if columns is None:
        return None
    rows = (_name_cells(number, columns, cells) for number, cells in numbered)
    return [row for row in rows if row.cells]


def _find_header(lines: Iterator[tuple[int, list[str]]]) -> list[str] | None:
    for number, cells in lines:
        columns = [_COLUMN_BY_HEADING.get(fold(cell), _tidy(cell)) for cell in cells]
        if "path" in columns:
            for column in filter(None, columns):
                if columns.count(column) > 1:
                    raise BadInputError(f'row {number} has more than one "{column}" column')
            return columns
        if number >= _HEADER_WITHIN_ROWS:
            break
    return None


def _name_cells(number: int, columns: list[str], cells: list[str]) -> Row:
    values = [_tidy(cell) for cell in cells]
    named = {
        column or f"column {position}": value
        for position, (column, value) in enumerate(zip(columns, values, strict=False), start=1)
        if value
    }
    blank = tuple(column for column in columns if column and column not in named)
    fault = "it has more cells than the header; quote any text with a comma"
    return Row(number, named, blank, fault if any(values[len(columns) :]) else None)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip()
