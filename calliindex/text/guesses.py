"""What the glyph network makes of each character on its own. Using it needs no model."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from calliindex.text.variants import fold_form

GUESSES, SHAPE_SIZE = 8, 256


@dataclass(frozen=True)
class Guesses:
    forms: NDArray[np.uint32]
    """(n, 8) code points, the likeliest first."""
    chances: NDArray[np.float32]
    """(n, 8), calibrated. What is left of 1 is the chance of any other character."""
    shapes: NDArray[np.float32]
    """(n, 256) of about unit length; one character lies close in any hand."""
    penned: NDArray[np.float32]
    """(n,) the chance that a pen or a press made it, and not a brush."""

    def __len__(self) -> int:
        return len(self.forms)

    def by_form(self, row: int) -> dict[str, float]:
        return dict(
            zip(map(chr, self.forms[row].tolist()), self.chances[row].tolist(), strict=True)
        )

    def folded(self, row: int) -> dict[str, float]:
        """One glyph's chances by folded character, the likeliest first."""
        summed: dict[str, float] = {}
        for form, chance in self.by_form(row).items():
            key = fold_form(form)
            summed[key] = summed.get(key, 0) + chance
        return dict(sorted(summed.items(), key=itemgetter(1), reverse=True))
