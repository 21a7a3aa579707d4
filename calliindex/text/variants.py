"""The forms of one character: simplified, traditional and variant."""

import unicodedata
from functools import cache

import opencc

_FIRST_COMMON, _FIRST_RARE = b"\xa4\x40", b"\xc9\x40"  # In Big5.


def fold(text: str) -> str:
    """A key that every form of a text shares. It is for comparing, and is never shown."""
    return "".join(map(_folded, unicodedata.normalize("NFC", text)))


@cache
def _folded(letter: str) -> str:
    """Letter by letter, so that a character folds alike in any phrase."""
    return "" if unicodedata.category(letter) == "Mn" else str(_converter("t2s").convert(letter))


def traditional(text: str) -> str:
    """By its words: 皇后 stays, and 以后 becomes 以後. The length is kept."""
    converted = str(_converter("s2t").convert(text))
    return converted if len(converted) == len(text) else text


def is_traditional(form: str) -> bool:
    """Whether it may stand in a traditional text, as both 後 and 后 may and 国 may not."""
    is_common = _FIRST_COMMON <= form.encode("big5", "ignore") < _FIRST_RARE
    return is_common or fold(form) != form or traditional(form) == form


@cache
def _converter(configuration: str) -> opencc.OpenCC:
    return opencc.OpenCC(configuration)
