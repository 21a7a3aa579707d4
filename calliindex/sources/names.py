"""Members' names in archives that do not say which encoding they use."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import chardet

from calliindex.errors import UsageError
from calliindex.sources.members import Member

_ENCODINGS = ["utf-8", "gb18030", "big5hkscs", "cp932", "cp437"]
_UNDECODED = re.compile("[\udc80-\udcff]")


def decode_names(
    members: list[Member], encoding: str | None, sheet_paths: Callable[[], list[str]]
) -> list[Member]:
    """Decode every name alike. `sheet_paths` gives what the archive's own sheet calls them."""
    raw = [_bytes(member.name) for member in members if _UNDECODED.search(member.name)]
    if not raw and not any(_UNDECODED.search(member.link or "") for member in members):
        return members
    chosen = _choose(raw, encoding, sheet_paths)

    def decode(name: str) -> str:
        return _bytes(name).decode(chosen, "backslashreplace") if _UNDECODED.search(name) else name

    return [replace(m, name=decode(m.name), link=m.link and decode(m.link)) for m in members]


def _bytes(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def _choose(raw: list[bytes], encoding: str | None, sheet_paths: Callable[[], list[str]]) -> str:
    """A few short names are valid in several encodings, so the sheet outranks statistics."""
    text = b"\n".join(raw)
    # The option names the sheet's encoding too, which the names need not share.
    stated = [encoding] if encoding and _suits_names(encoding) else []
    readings = {}
    for candidate in [*stated, *_ENCODINGS]:
        with suppress(UnicodeError):
            readings[candidate] = text.decode(candidate)
    preferred = next(iter(readings))
    if preferred not in (encoding, "utf-8"):
        guess = chardet.detect(
            text, max_bytes=len(text) + 1, include_encodings=list(readings), compat_names=False
        )
        preferred = (guess["encoding"] or preferred).lower()
    listed = _parts("/".join(sheet_paths()))
    return max(readings, key=lambda name: (len(_parts(readings[name]) & listed), name == preferred))


def _suits_names(encoding: str) -> bool:
    try:
        return "a/".encode(encoding) == b"a/"
    except LookupError as error:
        raise UsageError(f'"{encoding}" is not a text encoding; try utf-8, gbk or big5.') from error


def _parts(paths: str) -> set[str]:
    parts = re.split(r"[\n/\\]", unicodedata.normalize("NFC", paths))
    return {part for part in parts if not part.isascii()}
