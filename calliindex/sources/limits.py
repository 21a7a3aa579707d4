"""Refusing input that is too large before reading it."""

from calliindex.errors import BadInputError
from calliindex.settings import Settings

_ALWAYS_ALLOWED = 16 * 2**20  # One blank scan can pack tighter than any sensible ratio.


def check_file_size(size: int, settings: Settings) -> None:
    if size > settings.max_file_mb * 2**20:
        raise BadInputError(
            f"the file is larger than {settings.max_file_mb} MB; "
            "raise CALLIINDEX_MAX_FILE_MB to accept it"
        )


def check_nesting(depth: int, settings: Settings) -> None:
    if depth > settings.max_nesting:
        raise BadInputError(
            f"archives are nested more than {settings.max_nesting} deep; "
            "raise CALLIINDEX_MAX_NESTING to accept it"
        )


class Allowance:
    """What one archive may expand to, together with all the archives inside it."""

    def __init__(self, packed_size: int, settings: Settings) -> None:
        self._settings = settings
        self._bytes = max(packed_size * settings.max_archive_ratio, _ALWAYS_ALLOWED)
        self._members = settings.max_archive_members

    def check(self, members: int, size: int) -> None:
        if members > self._members:
            raise BadInputError(
                f"the archive holds more than {self._settings.max_archive_members:,} files; "
                "raise CALLIINDEX_MAX_ARCHIVE_MEMBERS to accept it"
            )
        if size > self._bytes:
            raise BadInputError(
                f"the archive expands to more than {self._settings.max_archive_ratio:,} times "
                "its size; raise CALLIINDEX_MAX_ARCHIVE_RATIO to accept it"
            )

    def spend(self, members: int, size: int) -> None:
        self.check(members, size)
        self._members -= members
        self._bytes -= size
