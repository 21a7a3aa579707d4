"""Exporting in a named format, to a folder or as one ZIP file."""

import tempfile
import zipfile
from pathlib import Path
from typing import IO

from calliindex.services.context import Context
from calliindex.services.exports.folder import Exported
from calliindex.vocabulary import ExportFormat

_LEFT_OUT = "left-out.txt"
_TEXT = (".csv", ".json", ".txt", ".xml")


def export(context: Context, kind: ExportFormat, folder: Path, work: str | None = None) -> Exported:
    """Fill a new folder from one work, or from the whole library."""
    match kind:
        case ExportFormat.PAGE | ExportFormat.ALTO:
            from calliindex.interchange import alto, page
            from calliindex.services.exports.page_files import export_pages

            return export_pages(context, folder, work, {"page": page, "alto": alto}[kind].write)
        case ExportFormat.IIIF:
            from calliindex.services.exports.iiif import export as write_manifests

            return write_manifests(context, folder, work)
        case ExportFormat.CROPS:
            from calliindex.services.exports.crops import export as write_crops

            return write_crops(context, folder, work)


def export_zip(
    context: Context, kind: ExportFormat, file: IO[bytes], work: str | None = None
) -> Exported:
    """What the folder would hold, and a list of anything that was left out."""
    with (
        tempfile.TemporaryDirectory(prefix="calliindex-export-") as scratch,
        zipfile.ZipFile(file, "w") as archive,
    ):
        exported = export(context, kind, Path(scratch), work)
        for path in sorted(filter(Path.is_file, Path(scratch).rglob("*"))):
            packing = zipfile.ZIP_DEFLATED if path.suffix in _TEXT else zipfile.ZIP_STORED
            archive.write(path, path.relative_to(scratch), packing)
            path.unlink()  # So the disk need not hold the export twice.
        if lines := [f"{name}: {cause}\n" for name, cause in exported.failures]:
            archive.writestr(_LEFT_OUT, "".join(lines))
    return exported
