"""ALTO, a file for each page."""

from pathlib import Path

from calliindex.interchange import alto
from calliindex.services.context import Context
from calliindex.services.exports.folder import Exported
from calliindex.services.exports.page_files import export_pages


def export(context: Context, folder: Path, work: str | None = None) -> Exported:
    return export_pages(context, folder, work, alto.write)
