"""Names that every layer shares. Importing them loads nothing heavy."""

import unicodedata
import zlib
from collections.abc import Iterable, Mapping
from enum import StrEnum

STYLES = ("seal", "clerical", "standard", "semi-cursive", "cursive")
ALREADY_STORED = "the image is already in the library"
REMOVED = "removed from the library"
WRITER_REMOVED = "its writer was removed from the library"
ALL_TOGETHER = "all together"
"""The `path` of one answer for several files."""
SURE = 0.9
"""The confidence from which a reading is relied on."""
UNREAD = "□"
"""Stands for a character that cannot be read."""
NO_WRITING = "no writing found"

# All are dark enough for white text.
_COLOURS = ("#a8322d", "#8a6200", "#1f5fa8", "#1c7a5a", "#7b3fa0")
_FURTHER_COLOURS = ("#b0437e", "#4f6b1a", "#136f7d", "#6b4a35")

_OTHER_NAMES = {
    "seal": "zhuan zhuanshu tensho 篆 篆书 篆書 篆体 篆體",
    "clerical": "official lishu reisho 隶 隸 隷 隶书 隸書 隷書 隶体 隸體",
    "standard": "regular kai kaishu kaisho 楷 楷书 楷書 楷体 楷體 正楷 真书 真書",
    "semi-cursive": "running xing xingshu gyosho gyousho 行 行书 行書",
    "cursive": "cao caoshu sosho sousho 草 草书 草書",
}


_DATE_HEADINGS = (
    *(
        "date",
        "objectdate",
        "datecreated",
        "year",
        "年代",
        "创作年代",
        "創作年代",
        "制作年",
        "日期",
    ),
    *("dynasty", "period", "朝代", "时代", "時代"),
)


class Search(StrEnum):
    """A way to find nearest neighbours."""

    IVF = "ivf"
    LINEAR = "linear"
    KDTREE = "kdtree"
    LSH = "lsh"
    SPECTRAL = "spectral"


class SiftRecipe(StrEnum):
    """How SIFT points are described."""

    UPRIGHT = "upright"
    LITERAL = "literal"


class StyleMethod(StrEnum):
    """A way to name a character's style."""

    AUTO = "auto"
    SIFT = "sift"
    GABOR = "gabor"
    GIST = "gist"


class WriterMethod(StrEnum):
    """A way to identify a writer."""

    AUTO = "auto"
    VOTE = "vote"
    RANKS = "ranks"
    WDIH = "wdih"


class Layout(StrEnum):
    """Whether an image shows one character or a page of them."""

    AUTO = "auto"
    CHARACTER = "character"
    PAGE = "page"


class Level(StrEnum):
    """What similar search returns."""

    AUTO = "auto"
    CHARACTER = "character"
    PAGE = "page"
    WORK = "work"


class ExportFormat(StrEnum):
    PAGE = "page"
    ALTO = "alto"
    IIIF = "iiif"
    CROPS = "crops"


class Field(StrEnum):
    """What an annotation is about."""

    STYLE = "style"
    WRITER = "writer"
    TEXT = "text"
    WORK = "work"
    BOX = "box"
    ROLE = "role"


class Role(StrEnum):
    """What a piece of writing is to its page."""

    MAIN = "main text"
    COLOPHON = "colophon"
    NOTE = "note"
    CAPTION = "caption"
    STAMP = "stamp"


METADATA = "metadata: "
"""Before the name of a sheet's further column, where that could be taken for one of ours."""
DATE = METADATA + "date"


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


def target_name(region_id: int | None, character_id: int | None) -> str:
    return f"region:{region_id}" if region_id else f"character:{character_id}"


def date_in(metadata: Mapping[str, str]) -> str | None:
    """The date, or else the dynasty, under any of the usual headings."""
    folded = {fold(heading): value for heading, value in metadata.items()}
    return next((folded[heading] for heading in _DATE_HEADINGS if heading in folded), None)


def name_key(name: str) -> str:
    """The same for names that differ only in how Unicode spells them. It is never shown."""
    return unicodedata.normalize("NFC", name)


def fold(name: str) -> str:
    """Reduce a typed name to its letters and digits, without case, width or tone marks."""
    return "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if c.isalnum())


class StyleNames:
    """Turns the ways people write a style's name into the name that we print."""

    def __init__(self, styles: Iterable[str] = STYLES) -> None:
        self.styles = tuple(styles)
        self._by_spelling = {
            fold(spelling) + suffix: style
            for style in self.styles
            for spelling in (style, *_OTHER_NAMES.get(style, "").split())
            for suffix in ("", "script")
        }

    def find(self, name: str) -> str | None:
        return self._by_spelling.get(fold(name))

    def unknown(self, name: str) -> str:
        """The message for a name that `find` does not know."""
        known = ", ".join(self.styles)
        return f'"{name}" is not a style; use one of {known}, or see `calliindex label declare`'


def style_order(style: str) -> tuple[int, str]:
    """A sort key: the five styles as they arose, then any others by name."""
    return (STYLES.index(style) if style in STYLES else len(STYLES), style)


def style_colour(style: str | None) -> str:
    if style is None:
        return "#666666"
    if style in STYLES:
        return _COLOURS[STYLES.index(style)]
    return _FURTHER_COLOURS[zlib.crc32(style.encode()) % len(_FURTHER_COLOURS)]
