"""What workbooks of every format share: a grid of cells, as the text that they show."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

from calliindex.errors import BadInputError
from calliindex.sources.sheets.limits import sheet_limits

Grid = list[list[str]]
Worksheets = dict[str, Grid | None]
"""By title, the rows from row 1; None for a hidden worksheet."""

_LITERAL = r'(?:"[^"]*"|\\.)*'
_FIXED_POINT = re.compile(
    rf"(?P<before>{_LITERAL})(?P<groups>#,##)?(?P<whole>0+)(?:\.(?P<places>0+))?"
    rf"(?P<percent>%?)(?P<after>{_LITERAL})(?:_.)? ?(?:;.*)?"
)


def check_cells(count: int) -> None:
    if count > (most := sheet_limits().cells):
        raise BadInputError(f"the workbook spans more than {most:,} cells; save it as CSV")


def merge_down(grid: Grid, top: int, end: int, column: int) -> None:
    """A cell merged down several rows speaks for each of them. Positions count from 0."""
    if top < len(grid) and column < len(grid[top]):
        for row in grid[top + 1 : end]:
            row += [""] * (column + 1 - len(row))
            row[column] = grid[top][column]


def shown(value: object, number_format: str = "") -> str:
    """Dates are given as in ISO 8601, since how they show depends on the reader's country."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return str(value)
    # Spreadsheets keep 15 digits; further ones are the noise of binary fractions.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    layout = _FIXED_POINT.fullmatch(number_format)
    return _fixed_point(number, layout) if layout else f"{number:f}"


def _fixed_point(number: Decimal, layout: re.Match[str]) -> str:
    size = abs(number) * (100 if layout["percent"] else 1)
    with localcontext(rounding=ROUND_HALF_UP):
        digits = f"{size:{',' if layout['groups'] else ''}.{len(layout['places'] or '')}f}"
    whole, point, places = digits.partition(".")
    before, after = (re.sub(r'"|\\(.)', r"\1", layout[side]) for side in ("before", "after"))
    padded = whole.zfill(len(layout["whole"])) + point + places
    return "-" * (number < 0) + before + padded + layout["percent"] + after
