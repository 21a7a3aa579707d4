"""The same characters set in a typeface of each style, to show where a library has no examples."""

import csv
import io
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import resources

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import draw_glyph
from calliindex.networks.glyph import consult

CREDITS = {
    "seal": "LXGW Seal, © LXGW and the Klee, Batang and Gungsuh Project Authors, SIL OFL 1.1",
    "clerical": "TW-MOE-Li, © Ministry of Education, Republic of China (Taiwan), CC BY-ND 3.0 TW "
    "(creativecommons.org/licenses/by-nd/3.0/tw)",
    "standard": "AR PL UKai CN, © Arphic Technology and CJKUnifonts, Arphic Public License",
    "semi-cursive": "Kouzan Mouhitsu Gyosho, by Kouzan Aoyagi, public domain",
    "cursive": "Kouzan Mouhitsu Sousyo, by Kouzan Aoyagi, public domain",
}
"""They go wherever the glyphs are shown."""


@dataclass(frozen=True)
class Typeset:
    style: str
    character: str
    png: bytes
    """Show it as it is: the clerical font's terms allow no adaptation."""


@cache
def faces() -> dict[str, dict[str, Typeset]]:
    """By style and character. Every style has the same characters."""
    found: dict[str, dict[str, Typeset]] = {}
    file = resources.files("calliindex") / "sample" / "library.zip"
    with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as archive:
        for row in csv.DictReader(archive.read("labels.csv").decode("utf-8-sig").splitlines()):
            one = Typeset(row["style"], row["character"], archive.read(row["path"]))
            found.setdefault(one.style, {})[one.character] = one
    return found


def nearest(shapes: NDArray[np.float32], style: str | None) -> list[tuple[str, float]]:
    """For each shape, the character whose type in this style is most like it, and the cosine."""
    style = style if style in faces() else "standard"
    characters, cosines = list(faces()[style]), shapes @ _shapes(style).T
    return [(characters[row.argmax()], float(row.max())) for row in cosines]


@cache
def _shapes(style: str) -> NDArray[np.float32]:
    inks = []
    for one in faces()[style].values():
        ink = 255 - np.atleast_3d(decode(one.png))[..., 0]  # Black on white needs no ink network.
        x, y, width, height = cv2.boundingRect((ink > 127).view(np.uint8))
        inks.append(draw_glyph(ink[y : y + height, x : x + width], width, height))
    return consult(inks).shapes
