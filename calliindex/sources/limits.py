"""Refusing input that is too large before reading it."""

from calliindex.errors import BadInputError
from calliindex.settings import Settings


def check_file_size(size: int, settings: Settings) -> None:
    if size > settings.max_file_mb * 2**20:
        raise BadInputError(
            f"the file is larger than {settings.max_file_mb} MB; "
            "raise CALLIINDEX_MAX_FILE_MB to accept it"
        )
