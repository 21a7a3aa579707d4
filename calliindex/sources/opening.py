"""Choosing the reader for what the user named."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.archive import ZipArchive
from calliindex.sources.base import Source
from calliindex.sources.folder import Folder, LoneFile


@contextmanager
def open_source(name: str, settings: Settings) -> Iterator[Source]:
    path = Path(name).expanduser().resolve()
    if path.is_dir():
        yield Folder(path, settings)
    elif not path.exists():
        raise BadInputError("no such file or folder")
    elif zipfile.is_zipfile(path) or path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, OSError) as error:
            raise BadInputError(f"the archive is damaged or incomplete: {error}") from error
        with archive:
            yield ZipArchive(path, archive, settings)
    else:
        yield LoneFile(path, settings)
