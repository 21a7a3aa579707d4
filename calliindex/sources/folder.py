"""Files and folders on a local disk."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.base import Entry, refusal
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


def as_text(path: Path | str) -> str:
    """A name that can be stored, even if its bytes on disk are not UTF-8."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def _entry(file: Path, path: str, settings: Settings) -> Entry:
    try:
        status = file.stat()
        stamp = f"{status.st_size}:{status.st_mtime_ns}"
    except OSError:
        stamp = ""  # Reading it will report the cause.
    return Entry(as_text(file), as_text(path), stamp, partial(read_file, file, settings))


class LoneFile:
    name = ""

    def __init__(self, file: Path, settings: Settings) -> None:
        self.root = as_text(file)
        self._entry = _entry(file, file.name, settings)

    def entries(self) -> Iterator[Entry]:
        yield self._entry

    def find(self, path: str) -> Entry | None:
        return None


class Folder:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.root = as_text(folder)
        self.name = folder.name
        self._folder = folder
        self._settings = settings

    def entries(self) -> Iterator[Entry]:
        return self._walk(self._folder)

    def _walk(self, folder: Path) -> Iterator[Entry]:
        try:
            children = sorted(os.scandir(folder), key=lambda child: child.name)
        except OSError as error:
            yield self._refusal(folder, f"the folder cannot be listed: {error.strerror}")
            return
        for child in children:
            if child.is_dir(follow_symlinks=False):
                yield from self._walk(Path(child))
            elif child.is_symlink() and child.is_dir():
                yield self._refusal(Path(child), "a link to a folder; enqueue that folder itself")
            else:
                yield self._entry(Path(child))

    def _refusal(self, path: Path, cause: str) -> Entry:
        return refusal(as_text(path), as_text(path.relative_to(self._folder).as_posix()), cause)

    def find(self, path: str) -> Entry | None:
        matches = (file for file in self._folder.iterdir() if file.name.lower() == path)
        return next(map(self._entry, matches), None)

    def _entry(self, file: Path) -> Entry:
        return _entry(file, file.relative_to(self._folder).as_posix(), self._settings)
