"""Index files on the local disk. They are caches: any that is missing or damaged is built again."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

_MANIFEST = "checksums.json"

Loaded = TypeVar("Loaded")
_open: dict[Path, tuple[Path, Any]] = {}


class IndexCache:
    """The folders of one kind of index, one for each version."""

    def __init__(self, home: Path, kind: str, made_by: object = "") -> None:
        """Files are found only by a program that gives the same `made_by`."""
        self._made_by = made_by
        self._root = home / "indexes" / kind

    def open(
        self,
        version: int,
        token: str,
        write: Callable[[Path], None],
        load: Callable[[Path], Loaded],
    ) -> Loaded:
        """Load a version, first having `write` build it if need be. A process does so only once."""
        held, wanted = _open.get(self._root), self._folder(version, token)
        if held is None or held[0] != wanted or not wanted.is_dir():
            folder = self.find(version, token)
            if folder is None:
                with self.lock():
                    folder = self.find(version, token) or self.put(version, token, write)
            held = _open[self._root] = (wanted, load(folder))
        loaded: Loaded = held[1]
        return loaded

    def find(self, version: int, token: str) -> Path | None:
        """The version's folder, if it is there and whole."""
        folder = self._folder(version, token)
        try:
            if json.loads((folder / _MANIFEST).read_bytes()) == _checksums(folder):
                return folder
        except (OSError, ValueError):
            pass
        return None

    def put(self, version: int, token: str, write: Callable[[Path], None]) -> Path:
        """Have `write` fill a folder, which then appears at once. Call it under `lock`."""
        folder = self._folder(version, token)
        self._prune(version)
        draft = Path(tempfile.mkdtemp(prefix="draft", dir=self._root))
        try:
            write(draft)
            (draft / _MANIFEST).write_text(json.dumps(_checksums(draft)))
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return folder

    def discard_before(self, version: int) -> None:
        for folder, number in self._versions().items():
            if number < version:
                shutil.rmtree(folder, ignore_errors=True)

    def lock(self) -> FileLock:
        """Held while building, so that processes on one host do not all build the same index."""
        self._root.mkdir(parents=True, exist_ok=True)
        return FileLock(self._root / "lock")

    def _prune(self, next_version: int) -> None:
        """Delete abandoned drafts, and all older versions but the last, which may be answering."""
        for draft in self._root.glob("draft*"):
            shutil.rmtree(draft, ignore_errors=True)
        older = (version for version in self._versions().values() if version < next_version)
        self.discard_before(max(older, default=0))

    def _folder(self, version: int, token: str) -> Path:
        return self._root / f"{version}-{token}-{self._made_by}"

    def _versions(self) -> dict[Path, int]:
        return {folder: int(folder.name.split("-")[0]) for folder in self._root.glob("[0-9]*-*")}


def _checksums(folder: Path) -> dict[str, int]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _MANIFEST)
    return {file.relative_to(folder).as_posix(): _crc(file) for file in files}


def _crc(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum
