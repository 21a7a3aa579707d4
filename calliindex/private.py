"""Making folders and files. The library's are for their owner alone: they hold handwriting."""

import stat
from contextlib import suppress
from pathlib import Path

from calliindex.errors import UsageError

_SQLITE_DEFAULT = 0o644
_OUR_FOLDERS = {"indexes", "listings", "uploads", "workers"}


def make_folder(folder: Path) -> None:
    """With any folders above it that are missing. Those that exist stay as they are."""
    if not folder.parent.exists():
        make_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def make_file(file: Path) -> None:
    # Opening a file that exists would, on closing, drop this process's SQLite locks on it.
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)


def close_to_others(database: Path) -> None:
    """Take back the default permissions of a database, and of a folder that holds nothing else.

    Other permissions were somebody's choice, and another user's files are theirs to change.
    """
    folder = database.parent
    with suppress(PermissionError):
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                file = Path(f"{database}{ending}")
                if stat.S_IMODE(file.stat().st_mode) == _SQLITE_DEFAULT:
                    file.chmod(0o600)
        names = {one.name for one in folder.iterdir() if not one.name.startswith(database.name)}
        if names <= _OUR_FOLDERS and stat.S_IMODE(folder.stat().st_mode) in (0o755, 0o775):
            folder.chmod(0o700)


def new_folder(folder: Path) -> Path:
    """For an export. Nothing of a user's is ever overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder; name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
