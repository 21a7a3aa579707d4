"""Render library.zip and unseen/ into calliindex/sample. CREDITS.md there lists the fonts.

Usage: python ops/render_characters.py FONT_FOLDER...
"""

import csv
import io
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from calliindex.benchmarks.fonts import COMMON_CHARACTERS, FONTS
from calliindex.benchmarks.render import find_fonts, png, render
from calliindex.errors import CalliindexError

SAMPLE = Path(__file__).resolve().parents[1] / "calliindex" / "sample"
PER_STYLE = 48
# (ink, ground) colours.
PAPER = ("#2b2420", "#e3cfa3")
RED_PAPER = ("#1c1412", "#c8402f")
RUBBING = ("#ddd8cc", "#232120")
# One unseen image for each entry. The clerical font's licence forbids adaptations.
SURFACES = {
    "seal": (RUBBING, PAPER),
    "clerical": (None, None),
    "standard": (RED_PAPER, RUBBING),
    "semi-cursive": (PAPER, None),
    "cursive": (PAPER, RUBBING),
}
# The benchmark's seal font has no known licence.
OPEN_SEAL = replace(FONTS[0], file_name="LXGWSeal-Regular.ttf", origin="github.com/lxgw/LxgwSeal")


def on_surface(image, colours, rng):
    """The character a little askew and out of focus, on a grainy ground."""
    ink, ground = colours
    tilted = image.rotate(rng.uniform(-3, 3), Image.Resampling.BICUBIC, fillcolor=255)
    grey = np.asarray(tilted.filter(ImageFilter.GaussianBlur(0.6)), float)
    grainy = (20 + grey * 215 / 255 + rng.normal(0, 8, grey.shape)).clip(0, 255)
    return ImageOps.colorize(Image.fromarray(grainy.astype(np.uint8)), ink, ground).quantize(32)


def write_library(rows):
    """Entries carry ZipInfo's fixed date, so the same fonts give the same archive."""
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n")
    writer.writerow(["path", "style", "character", "work"])
    with zipfile.ZipFile(SAMPLE / "library.zip", "w") as archive:
        for style, character, work, image in rows:
            path = f"{style}/{ord(character):04x}.png"
            archive.writestr(zipfile.ZipInfo(path), png(image))
            writer.writerow([path, style, character, work])
        archive.writestr(zipfile.ZipInfo("labels.csv"), sheet.getvalue())


def main(folders):
    rng = np.random.default_rng(0)
    paths = find_fonts([OPEN_SEAL, *FONTS[1:]], folders)
    drawn = {font: render(path, COMMON_CHARACTERS) for font, path in paths.items()}
    # The same characters in every style, so that only the style tells them apart.
    in_every_font = [c for c in COMMON_CHARACTERS if all(c in d for d in drawn.values())]
    known, unseen = np.split(rng.permutation(in_every_font), [PER_STYLE])
    (SAMPLE / "unseen").mkdir(parents=True, exist_ok=True)
    write_library(
        (font.style, character, paths[font].stem, images[character])
        for font, images in drawn.items()
        for character in known
    )
    characters = iter(unseen)
    for font, images in drawn.items():
        for number, colours in enumerate(SURFACES[font.style], 1):
            image = images[next(characters)]
            image = on_surface(image, colours, rng) if colours else image
            (SAMPLE / "unseen" / f"{font.style}-{number}.png").write_bytes(png(image))


if __name__ == "__main__":
    try:
        main([Path(argument) for argument in sys.argv[1:]])
    except CalliindexError as error:
        sys.exit(str(error))
