"""The characters of a typed text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from calliindex.vocabulary import Layout

UNKNOWN = "?？﹖□"
_NO_CHARACTER = ("P", "Z", "Cc", "Cf", "Sk")
"""Unicode's categories of punctuation, spaces, controls, format characters and lone accents."""
_MARKER = re.compile("[|｜¦~～<>＜＞=＝+＋↵↲↩⏎─-╿]")
"""Symbols with which transcribers mark lines, gaps and additions."""
_QUOTED_LETTERS = 40


def split_characters(text: str) -> list[str | None]:
    """The characters of a transcription, each with its variation selector; None where unknown."""
    found: list[str] = []
    is_open = False
    for letter in _composed(text):
        if unicodedata.category(letter).startswith("M"):
            if is_open:
                found[-1] += letter
        elif is_open := _starts_character(letter):
            found.append(letter)
    return [None if character[0] in UNKNOWN else character for character in found]


def _starts_character(letter: str) -> bool:
    return letter in UNKNOWN or not (
        unicodedata.category(letter).startswith(("M", *_NO_CHARACTER)) or _MARKER.match(letter)
    )


def cut_before(text: str, places: Sequence[int]) -> list[str]:
    """The text in pieces, cut before the characters with these indices, punctuation and all."""
    text = text if len(_starts(text)) == len(split_characters(text)) else _composed(text)
    starts = _starts(text)
    return [text[start:end] for start, end in pairwise([0, *(starts[at] for at in places), None])]


def _starts(text: str) -> list[int]:
    return [at for at, letter in enumerate(text) if _starts_character(letter)]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def layout_for(text: str | None) -> Layout:
    """An image said to show one character is never cut up."""
    return Layout.CHARACTER if text and len(split_characters(text)) == 1 else Layout.AUTO


def name_characters(text: str | None, count: int) -> list[str | None] | None:
    """Which character each of an image's `count` is, or None if the text does not fit them."""
    characters = split_characters(text or "") or [None] * count
    return characters if len(characters) == count else None


def quoted(text: str) -> str:
    """On one line."""
    start = " ".join(text[:_QUOTED_LETTERS].split())
    return f'"{start}"' if len(text) <= _QUOTED_LETTERS else f'"{start}…"'


def counts_differ(text: str, found: int) -> str:
    return f"{quoted(text)} names {len(split_characters(text))} character(s) but {found} were found"


def miscount(text: str, found: int) -> str:
    return f"{counts_differ(text, found)}; name each one (? if unknown) or none"
