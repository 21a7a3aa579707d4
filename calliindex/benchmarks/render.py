"""Find a font file and draw its characters."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont

from calliindex.errors import CalliindexError, UsageError

EM = 96  # pixels
MARGIN = 16

SYSTEM_FOLDERS = (
    "~/.local/share/fonts",
    "~/.fonts",
    "/usr/local/share/fonts",
    "/usr/share/fonts",
    "~/Library/Fonts",
    "/Library/Fonts",
    "~/AppData/Local/Microsoft/Windows/Fonts",
    "C:/Windows/Fonts",
)


@dataclass(frozen=True)
class Font:
    style: str
    file_name: str
    origin: str
    """Where to get the file."""


def find_fonts(fonts: Sequence[Font], folders: Sequence[Path]) -> dict[Font, Path]:
    """Look each font up by file name, under the given folders first and then the system's."""
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"There is no font folder at {folder}.")
    files: dict[str, Path] = {}
    for folder in [*folders, *(Path(name).expanduser() for name in SYSTEM_FOLDERS)]:
        for parent, _, names in sorted(os.walk(folder)):
            for name in names:
                files.setdefault(name.casefold(), Path(parent, name))
    if absent := [font for font in fonts if font.file_name.casefold() not in files]:
        wanted = "; ".join(f"{f.file_name} ({f.style}) from {f.origin}" for f in absent)
        raise UsageError(f"Fonts are missing, so install them or name their folder: {wanted}.")
    return {font: files[font.file_name.casefold()] for font in fonts}


def render(path: Path, characters: str) -> dict[str, Image.Image]:
    """Draw each character black on white, leaving out those that the font lacks.

    A font may lack a character in its character map, or map it to an empty outline.
    Of a collection, the first font is used.
    """
    try:
        mapped = _code_points(path)
        face = ImageFont.FreeTypeFont(path, EM, layout_engine=ImageFont.Layout.BASIC)
        drawn = {c: _draw(face, c) for c in characters if ord(c) in mapped}
    except (OSError, TTLibError) as error:
        raise CalliindexError(f"{path} cannot be read as a font: {error}.") from error
    return {character: image for character, image in drawn.items() if image}


def png(image: Image.Image) -> bytes:
    return saved(image, "PNG")


def saved(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def _code_points(path: Path) -> set[int]:
    with path.open("rb") as file:
        tables = TTFont(file, fontNumber=0, lazy=True)
        # Glyph names are not needed, and reading some fonts' names logs warnings.
        tables.setGlyphOrder([str(number) for number in range(tables["maxp"].numGlyphs)])
        return set(tables.getBestCmap() or ())


def _draw(face: ImageFont.FreeTypeFont, character: str) -> Image.Image | None:
    left, top, right, bottom = map(int, face.getbbox(character))
    width, height = right - left, bottom - top
    side = max(EM, width, height) + 2 * MARGIN
    image = Image.new("L", (side, side), 255)
    corner = ((side - width) // 2 - left, (side - height) // 2 - top)
    ImageDraw.Draw(image).text(corner, character, fill=0, font=face)
    return None if image.getextrema() == (255, 255) else image
