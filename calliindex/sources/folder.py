"""Files and folders on a local disk."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.base import Entry
from calliindex.sources.limits import check_file_size


def read_file(path: Path, settings: Settings) -> bytes:
    try:
        check_file_size(path.stat().st_size, settings)
        if not path.is_file():
            raise BadInputError(
                "the folder has no images" if path.is_dir() else "not a regular file"
            )
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"cannot be read: {error.strerror}") from error


def _entry(file: Path, path: str, settings: Settings) -> Entry:
    try:
        status = file.stat()
        stamp = f"{status.st_size}:{status.st_mtime_ns}"
    except OSError:
        stamp = ""  # Reading it will report the cause.
    return Entry(str(file), path, stamp, partial(read_file, file, settings))


class LoneFile:
    name = ""

    def __init__(self, file: Path, settings: Settings) -> None:
        self.root = str(file)
        self._entry = _entry(file, file.name, settings)

    def entries(self) -> Iterator[Entry]:
        yield self._entry

    def find(self, path: str) -> Entry | None:
        return None


class Folder:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.root = str(folder)
        self.name = folder.name
        self._folder = folder
        self._settings = settings

    def entries(self) -> Iterator[Entry]:
        for parent, folders, files in os.walk(self._folder):
            folders.sort()
            for name in sorted(files):
                yield self._entry(Path(parent, name))

    def find(self, path: str) -> Entry | None:
        matches = (file for file in self._folder.iterdir() if file.name.lower() == path)
        return next(map(self._entry, matches), None)

    def _entry(self, file: Path) -> Entry:
        return _entry(file, file.relative_to(self._folder).as_posix(), self._settings)
