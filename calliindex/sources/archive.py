"""ZIP archives, read member by member without unpacking."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.base import Entry, refusal
from calliindex.sources.folder import as_text
from calliindex.sources.limits import check_file_size


class ZipArchive:
    def __init__(self, file: Path, archive: zipfile.ZipFile, settings: Settings) -> None:
        self.root = as_text(file)
        self.name = file.stem
        self._archive = archive
        self._settings = settings

    def entries(self) -> Iterator[Entry]:
        seen: Counter[str] = Counter()
        for member in self._archive.infolist():
            seen[member.filename] += 1
            if member.is_dir():
                continue
            if seen[member.filename] > 1:
                uri = f"{self.root}!/{member.filename}#{seen[member.filename]}"
                yield refusal(uri, member.filename, "an earlier member has the same name")
            else:
                yield Entry(
                    uri=f"{self.root}!/{member.filename}",
                    path=member.filename,
                    stamp=f"{member.file_size}:{member.CRC}",
                    read=partial(self._read, member),
                )

    def find(self, path: str) -> Entry | None:
        return next((entry for entry in self.entries() if entry.path.lower() == path), None)

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        check_file_size(member.file_size, self._settings)
        try:
            return self._archive.read(member)
        except (
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            OSError,
            EOFError,
            RuntimeError,
        ) as error:
            raise BadInputError(f"cannot be read from the archive: {error}") from error
