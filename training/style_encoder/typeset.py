"""Glyphs from openly licensed fonts, each of which counts as one more hand."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from calliindex.benchmarks.fonts import COMMON_CHARACTERS, KOUZAN
from calliindex.benchmarks.render import Font, find_fonts, render
from calliindex.imaging.decode import Pixels
from calliindex.vocabulary import STYLES
from training.style_encoder.corpus import Corpus, gather

FONT_GROUP = "font:"
_CHARACTERS_A_FONT = 300


def fontsource(style: str, name: str, subset: str) -> Font:
    return Font(style, f"{name}-{subset}-400-normal.woff2", f"the npm package @fontsource/{name}")


_FONTS = (
    Font("seal", "LXGWSeal-Regular.ttf", "github.com/lxgw/LxgwSeal"),
    Font("standard", "ukai.ttc", "the Debian package fonts-arphic-ukai"),
    fontsource("standard", "ma-shan-zheng", "chinese-simplified"),
    fontsource("standard", "yuji-syuku", "japanese"),
    Font("semi-cursive", "kouzan-mouhitsu-gyosho.ttf", KOUZAN),
    fontsource("semi-cursive", "zhi-mang-xing", "chinese-simplified"),
    fontsource("semi-cursive", "long-cang", "chinese-simplified"),
    Font("cursive", "KouzanBrushFontSousyo.ttf", KOUZAN),
    fontsource("cursive", "liu-jian-mao-cao", "chinese-simplified"),
)


def from_fonts(folders: Sequence[Path], rng: np.random.Generator) -> Corpus:
    def drawings() -> Iterator[tuple[Pixels, int, str]]:
        for font, path in find_fonts(_FONTS, folders).items():
            # The seal font has few characters, so it is asked for all of them.
            asked = len(COMMON_CHARACTERS) if font.style == "seal" else 2 * _CHARACTERS_A_FONT
            characters = "".join(rng.choice(list(COMMON_CHARACTERS), asked, replace=False))
            for image in list(render(path, characters).values())[:_CHARACTERS_A_FONT]:
                yield np.asarray(image), STYLES.index(font.style), FONT_GROUP + path.stem

    return gather(drawings())
