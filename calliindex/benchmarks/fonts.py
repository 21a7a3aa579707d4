"""The font benchmark's data: the commonest characters, in one font for each style."""

from collections.abc import Sequence
from pathlib import Path

from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.render import Font, find_fonts, png, render

KOUZAN = "the Debian package fonts-kouzan-mouhitsu"
FONTS = (
    Font("seal", "yishanbeizhuanti.ttf", "github.com/emanuelemessina/seal"),
    Font("clerical", "eduli.woff2", "github.com/AlienKevin/lianzi"),
    Font("standard", "ukai.ttc", "the Debian package fonts-arphic-ukai"),
    Font("semi-cursive", "kouzan-mouhitsu-gyosho.ttf", KOUZAN),
    Font("cursive", "KouzanBrushFontSousyo.ttf", KOUZAN),
)

# Level 1 of GB 2312 fills rows of 94 cells, starting at row 16.
COMMON_CHARACTERS = "".join(
    bytes([0xB0 + i // 94, 0xA1 + i % 94]).decode("gb2312") for i in range(3755)
)


def font_samples(folders: Sequence[Path], characters: str = COMMON_CHARACTERS) -> list[Sample]:
    """One image for each character that each font has. A font is one hand, so one group."""
    return [
        Sample(
            path=f"{font.style}/{ord(character):04x}.png",
            data=png(image),
            style=font.style,
            character=character,
            group=path.stem,
        )
        for font, path in find_fonts(FONTS, folders).items()
        for character, image in render(path, characters).items()
    ]
