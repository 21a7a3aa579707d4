"""Choosing the reader for what the user named."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources import s3
from calliindex.sources.archive import ENDINGS, Archives
from calliindex.sources.bagit import DECLARATION, PAYLOAD, verify_bags
from calliindex.sources.base import Entry, Source
from calliindex.sources.content import SHEET_NAMES
from calliindex.sources.folder import Folder, as_text, file_entry
from calliindex.sources.labelling import is_system_file
from calliindex.sources.limits import Allowance
from calliindex.vocabulary import StyleNames


@dataclass(frozen=True)
class _Opened:
    root: str
    name: str
    entries: Callable[[], Iterator[Entry]]
    find: Callable[[str], Entry | None]


def source_root(name: str) -> str:
    """The one spelling of a source's name, found without opening it."""
    if _is_web(name):
        return name
    if name.lower().startswith(s3.SCHEME):
        return s3.s3_root(name)
    return as_text(_local(name))


@contextmanager
def open_source(name: str, settings: Settings, encoding: str | None = None) -> Iterator[Source]:
    """`encoding` is that of members' names in archives that do not state it."""
    if _is_web(name):
        from calliindex.sources.iiif.source import open_iiif

        with open_iiif(name, settings) as collection:
            yield collection
        return
    with closing(Archives(settings, encoding)) as archives:
        if name.lower().startswith(s3.SCHEME):
            yield _open_s3(s3.s3_root(name), archives)
        else:
            yield _open_local(_local(name), archives)


def _is_web(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _local(name: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111 (Path's may raise)


def _open_local(path: Path, archives: Archives) -> Source:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadInputError("no such file or folder") from error
    except OSError as error:
        raise BadInputError(f"cannot be read: {error.strerror}") from error
    if not path.is_dir():
        uri, name = as_text(path), as_text(path.name)
        return open_file(file_entry(str(path), uri, name, status, archives.settings), archives)
    folder = Folder(path, archives.settings)
    if folder.find(DECLARATION):
        return open_listed(folder.root, folder.name, list(folder.entries()), archives)
    return _Opened(folder.root, folder.name, lambda: archives.expand(folder.entries()), folder.find)


def _open_s3(root: str, archives: Archives) -> Source:
    entries = s3.list_objects(root, archives.settings)
    if entries[0].uri == root:
        return open_file(entries[0], archives)
    name = root.rpartition("/")[2]
    return open_listed(root, name, list(verify_bags(entries)), archives, unwrap=False)


def open_file(entry: Entry, archives: Archives) -> Source:
    entry = replace(entry, skip=None)  # The user asked for this very file.
    entered = archives.enter(entry)
    if entered is None:
        return _Opened(entry.uri, "", lambda: iter([entry]), lambda _: None)
    ending = next((each for each in ENDINGS if entry.path.lower().endswith(each)), "")
    name = entry.path[: len(entry.path) - len(ending)]
    return open_listed(entry.uri, name, entered[0], archives, entered[1])


def open_listed(
    root: str,
    name: str,
    entries: list[Entry],
    archives: Archives,
    allowance: Allowance | None = None,
    unwrap: bool = True,
) -> Source:
    paths = [entry.path for entry in entries if not is_system_file(entry.path)]
    base, folders = _sheet_folder(paths, unwrap)
    if base:
        entries = [replace(entry, path=entry.path.removeprefix(base)) for entry in entries]
        names = [*reversed(folders), name]
        name = next(filter(StyleNames().find, names), names[0])

    def find(path: str) -> Entry | None:
        return next((entry for entry in entries if entry.path.lower() == path), None)

    return _Opened(root, name, lambda: archives.expand(entries, 1, copy.copy(allowance)), find)


def _sheet_folder(paths: Iterable[str], unwrap: bool) -> tuple[str, list[str]]:
    """The way to a sheet through wrapping folders and a bag's data/, and the wrappers' names."""
    base = ""
    wrappers: list[str] = []
    inside = list(paths)
    while inside:
        if any(path.lower() in SHEET_NAMES for path in inside):
            return base, wrappers
        step = inside[0].partition("/")[0] + "/"
        if DECLARATION in inside:
            step = PAYLOAD
        elif unwrap and all(path.startswith(step) for path in inside):
            wrappers.append(step[:-1])
        else:
            break
        base += step
        inside = [path.removeprefix(step) for path in inside if path.startswith(step)]
    return "", []
