"""The forms that the reader tells apart, and the sheet of type that teaches them.

Scanned glyphs are labelled with the simplified character, whichever form was written. Only type
that is rendered here says whether a glyph is 後 or 后.
"""

from collections import Counter
from collections.abc import Iterator

from calliindex.text.variants import fold

FORMS_SHEET = "found-in-forms"


def forms(known: str) -> str:
    """These simplified characters, their traditional forms, and Big5's common characters."""
    common, rare = _big5(range(0xA4, 0xC7)), _big5(range(0xC9, 0xFA))
    folded = {*map(fold, known), *map(fold, common)}
    return "".join(sorted({*known, *common, *(one for one in rare if fold(one) in folded)}))


def untaught(known: str) -> str:
    """The forms that labels of simplified characters cannot teach."""
    every = forms(known)
    siblings, taught = Counter(map(fold, every)), set(known)
    return "".join(one for one in every if siblings[fold(one)] > 1 or one not in taught)


def _big5(leads: range) -> list[str]:
    def characters() -> Iterator[str]:
        for lead in leads:
            for trail in (*range(0x40, 0x7F), *range(0xA1, 0xFF)):
                yield bytes([lead, trail]).decode("big5", "ignore")

    return [one for one in characters() if "\u4e00" <= one <= "\u9fff"]
