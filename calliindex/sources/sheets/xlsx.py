"""Excel workbooks since 2007, with or without macros."""

import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.worksheet.cell_range import CellRange

from calliindex.sources.sheets.grid import Grid, Worksheets, check_cells, merge_down, shown

_SPAN = re.compile(rb"""(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([$\w]+:[$\w]+)""")


def read_xlsx(data: bytes) -> Worksheets:
    check_cells(_spanned_cells(data))
    with warnings.catch_warnings(action="ignore"):
        sheets = openpyxl.load_workbook(io.BytesIO(data), data_only=True).worksheets
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    check_cells(sum(sheet.max_row * sheet.max_column for sheet in visible))
    return {sheet.title: _grid(sheet) if sheet in visible else None for sheet in sheets}


def _spanned_cells(data: bytes) -> int:
    """As it loads a workbook, openpyxl makes each cell of a merged or a linked range."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        spans = (span for one in archive.infolist() for span in _SPAN.findall(archive.read(one)))
        sizes = (CellRange(span.decode()).size for span in spans)
        return sum(size["rows"] * size["columns"] for size in sizes)


def _grid(sheet: Any) -> Grid:
    grid = [[shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:
        merge_down(grid, merged.min_row - 1, merged.max_row, merged.min_col - 1)
    return grid
