"""Model-labelled readings of the real clerical and seal glyphs, which came with none.

A vision-language model read the `web-pages` sheet without seeing the reader's guesses. The text
file has a character for each glyph, in the sheet's rows, and a dot where it gave none.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calliindex.benchmarks.sheets import Sheets
from calliindex.text.variants import fold

SHEET = "web-pages"
_NONE = "・"


def with_readings(glyphs: Sheets) -> Sheets:
    text = Path(__file__).with_name(f"{SHEET}.txt").read_text("utf-8").replace("\n", "")
    characters = glyphs.character.copy()
    if (own := glyphs.source == SHEET).any():
        characters[own] = np.array(["" if one == _NONE else fold(one) for one in text])
    return replace(glyphs, character=characters)
