"""The cells of an XLSX workbook, as the text that they show."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl

from calliindex.errors import BadInputError

_MAX_EXPANDED_MB = 200
_MAX_CELLS = 20_000_000


def read_worksheets(data: bytes) -> dict[str, list[list[str]]]:
    """Each visible worksheet's rows, from row 1."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_EXPANDED_MB * 2**20:
                raise BadInputError(
                    f"the workbook expands beyond {_MAX_EXPANDED_MB} MB; save it as CSV"
                )
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except BadInputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise.
        raise BadInputError("not a readable XLSX workbook; save it as XLSX or CSV") from error
    return {
        sheet.title: _rows(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"
    }


def _rows(sheet: Any) -> list[list[str]]:
    if sheet.max_row * sheet.max_column > _MAX_CELLS:
        raise BadInputError(f"a worksheet spans more than {_MAX_CELLS:,} cells; save it as CSV")
    rows = [[_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    # A cell merged down several rows speaks for each of them.
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows


def _shown(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int) and re.fullmatch("0+", number_format):
        return str(value).zfill(len(number_format))
    return str(value)
