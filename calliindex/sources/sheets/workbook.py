"""Telling the formats of workbooks apart by their content, and reading each one's worksheets."""

import io
import zipfile

from calliindex.errors import BadInputError
from calliindex.sources.sheets.grid import Worksheets
from calliindex.sources.sheets.limits import sheet_limits

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_UNREAD_BY_MEMBER = {"xl/workbook.bin": "XLSB", "Index/Document.iwa": "Apple Numbers"}
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _COMPOUND_FILE))


def read_worksheets(data: bytes) -> Worksheets:
    try:
        return _read_zipped(data) if data.startswith(_ZIP) else _read_compound(data)
    except (BadInputError, MemoryError):
        raise
    except Exception as error:  # The libraries pass on whatever their ZIP and XML readers raise.
        raise BadInputError(
            "not a readable XLSX, XLS or ODS workbook; save it as XLSX or CSV, with no password"
        ) from error


def _read_compound(data: bytes) -> Worksheets:
    from calliindex.sources.sheets.xls import read_xls

    if _ENCRYPTED in data:
        raise BadInputError("the workbook has a password; save it without one")
    return read_xls(data)


def _read_zipped(data: bytes) -> Worksheets:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        most = sheet_limits().expanded_mb
        if sum(member.file_size for member in archive.infolist()) > most * 2**20:
            raise BadInputError(f"the workbook expands beyond {most} MB; save it as CSV")
        for member in _UNREAD_BY_MEMBER.keys() & archive.namelist():
            raise BadInputError(
                f"{_UNREAD_BY_MEMBER[member]} workbooks are not read; save it as XLSX or CSV"
            )
        if "content.xml" in archive.namelist():
            from calliindex.sources.sheets.ods import read_ods

            with archive.open("content.xml") as content:
                return read_ods(content)
    from calliindex.sources.sheets.xlsx import read_xlsx

    return read_xlsx(data)
