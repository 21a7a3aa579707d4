"""Reading a table as people save it, down to numbered rows of named cells."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import chardet

from calliindex.errors import BadInputError, UsageError
from calliindex.vocabulary import fold

_HEADINGS = {
    "path": "path file filename filepath 路径 路徑 文件 文件名 檔案 檔名 檔案名稱 ファイル名",
    "style": "style 书体 書體 書体 字体 字體",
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


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it, from 1."""
    cells: dict[str, str]
    """The cells that are not empty, by column."""


def read_table(data: bytes, encoding: str | None = None) -> list[Row]:
    """The rows below the header, which is the first row with a `path` column."""
    text = _decode(data, encoding)
    try:
        for delimiter in ",;\t":
            reader = csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )
            lines = enumerate(reader, start=1)
            if columns := _find_header(lines):
                rows = (Row(number, _name_cells(columns, cells)) for number, cells in lines)
                return [row for row in rows if row.cells]
    except csv.Error as error:
        raise BadInputError(f"not a readable sheet: {error}") from error
    raise BadInputError('the sheet needs a header row with a "path" column')


def _decode(data: bytes, encoding: str | None) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    try:
        return data.decode(encoding or guess["encoding"] or "utf-8")
    except LookupError as error:
        raise UsageError(f'"{encoding}" is not a text encoding; try utf-8, gbk or big5.') from error
    except UnicodeError as error:
        raise BadInputError(
            "the sheet's text cannot be decoded; save it as UTF-8 or give --encoding"
        ) from error


def _find_header(lines: Iterator[tuple[int, list[str]]]) -> list[str] | None:
    for number, cells in lines:
        columns = [_COLUMN_BY_HEADING.get(fold(cell), _tidy(cell)) for cell in cells]
        if "path" in columns:
            for column in _HEADINGS:
                if columns.count(column) > 1:
                    raise BadInputError(f'row {number} has more than one "{column}" column')
            return columns
        if number >= _HEADER_WITHIN_ROWS:
            break
    return None


def _name_cells(columns: list[str], cells: list[str]) -> dict[str, str]:
    names = [*columns, *[""] * (len(cells) - len(columns))]
    return {
        name or f"column {position}": value
        for position, (name, cell) in enumerate(zip(names, cells, strict=False), start=1)
        if (value := _tidy(cell))
    }


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip()
