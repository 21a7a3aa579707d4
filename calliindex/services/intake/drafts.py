"""Uploaded files that wait on disk for a dry run and a decision.

Each draft is a private folder that every server process can reach. Its files are named by their
hashes, so nothing that a sender writes becomes a path.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from calliindex.errors import CalliindexError, UnavailableError
from calliindex.private import make_folder
from calliindex.settings import Settings
from calliindex.sources.content import CHUNK

KEPT_SECONDS = 3600
"""Since a draft was last looked at."""
MOST_DRAFTS = 20
_TOKEN = re.compile("[0-9a-f]{32}")
_RECORD = "draft.json"

Sent = tuple[str, IO[bytes]]
"""A file's name or relative path, and its content."""


class DraftGoneError(CalliindexError):
    def __init__(self) -> None:
        super().__init__(
            "This upload is no longer waiting: it was added, discarded or left too long."
        )


@dataclass
class Draft:
    folder: Path
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each, by its path."""
    sheet: tuple[str, str] | None = None
    """Its name and its hash."""
    verdicts: dict[str, str | None] = field(default_factory=dict)
    """By hash, why a picture is refused, so that none is decoded twice."""

    @property
    def token(self) -> str:
        return self.folder.name

    def keep(self, content: IO[bytes]) -> str:
        """Returns the hash, which names the file in the folder."""
        arriving, digest = self.folder / "arriving", hashlib.sha256()
        with _on_disk():
            with arriving.open("wb") as file:
                while chunk := content.read(CHUNK):
                    digest.update(chunk)
                    file.write(chunk)
            arriving.replace(self.folder / digest.hexdigest())
        return digest.hexdigest()

    def read(self, sha256: str) -> bytes:
        with _on_disk():
            return (self.folder / sha256).read_bytes()

    def save(self) -> None:
        record = {key: value for key, value in asdict(self).items() if key != "folder"}
        with _on_disk():
            (self.folder / "record").write_text(json.dumps(record))
            (self.folder / "record").replace(self.folder / _RECORD)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def new_draft(settings: Settings) -> Iterator[Draft]:
    """It is discarded if the block fails."""
    sweep(settings, room_for=1)
    draft = Draft(_all_drafts(settings) / secrets.token_hex(16))
    with _on_disk():
        make_folder(draft.folder)
    with _lock(draft.folder):
        try:
            yield draft
        except BaseException:
            draft.discard()
            raise


@contextmanager
def open_draft(settings: Settings, token: str) -> Iterator[Draft]:
    """No other request or sweep, in any process, touches it meanwhile."""
    record = _all_drafts(settings) / token / _RECORD
    if not (_TOKEN.fullmatch(token) and record.is_file()):
        raise DraftGoneError
    with _lock(record.parent):
        try:
            draft = Draft(record.parent, **json.loads(record.read_bytes()))
        except (OSError, ValueError):
            raise DraftGoneError from None
        try:
            yield draft
        finally:
            with suppress(OSError):  # It may just have been discarded.
                os.utime(draft.folder)


def sweep(settings: Settings, room_for: int = 0) -> None:
    """Delete the drafts that were abandoned, or left by a crash, and the oldest of too many."""
    newest_first = sorted(_last_uses(_all_drafts(settings).glob("*")), reverse=True)
    for place, (used_at, folder) in enumerate(newest_first, start=1 + room_for):
        if place > MOST_DRAFTS or time.time() - used_at > KEPT_SECONDS:
            with suppress(Timeout, OSError), _lock(folder).acquire(timeout=0):
                Draft(folder).discard()


def _last_uses(folders: Iterable[Path]) -> Iterator[tuple[float, Path]]:
    for folder in folders:
        with suppress(OSError):
            yield folder.stat().st_mtime, folder


def _all_drafts(settings: Settings) -> Path:
    return settings.home / "uploads"


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock")


@contextmanager
def _on_disk() -> Iterator[None]:
    """The system's own message would show where the folder is."""
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The server cannot keep the upload ({error.strerror}).") from None
