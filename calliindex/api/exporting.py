"""`export`."""

from calliindex.api.arguments import Name, as_path, choice
from calliindex.api.base import Base
from calliindex.services.admin.export import write_originals
from calliindex.services.exports import formats, table
from calliindex.services.exports.folder import Exported
from calliindex.vocabulary import ExportFormat


class Exporting(Base):
    def export(self, folder: Name, format: str, *, work: str | None = None) -> Exported:
        """Fill a new folder with `page`, `alto`, `iiif` or `crops`, of one work or of all."""
        return formats.export(self._context, choice(ExportFormat, format), as_path(folder), work)

    def export_table(self, file: Name, *, force: bool = False) -> None:
        """One row an image, in a .csv or .jsonl file."""
        table.check_file(as_path(file), force)
        table.write_file(self._context, as_path(file))

    def export_originals(self, folder: Name) -> Exported:
        """Fill a new folder that `add` reads back to the same images and labels."""
        return Exported(*write_originals(self._context, as_path(folder)))
