"""Characters that people have transcribed, as examples for reading others like them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calliindex.text.guesses import GUESSES, Guesses
from calliindex.text.variants import fold

_EVEN, _SLOPE = 0.62, 25
"""The cosine at which an example is as good as all the network's doubt, and how fast that grows."""
_LEAST_DOUBT = 0.02
_LEAST_CHANGE = 0.02
"""An example that would move its character's chance by less is left out."""
_AT_ONCE = 512


@dataclass(frozen=True)
class Example:
    """The transcribed character that is most like some glyph."""

    id: int
    text: str
    cosine: float

    def taught(self, chances: Mapping[str, float]) -> dict[str, float]:
        """That glyph's chances by folded character, once this has had its say."""
        character, doubt = fold(self.text), 1 - max(chances.values()) + _LEAST_DOUBT
        say = doubt * math.exp(_SLOPE * (self.cosine - _EVEN))
        mixed = {**chances, character: chances.get(character, 0) + say}
        ranked = sorted(mixed.items(), key=lambda one: -one[1])[:GUESSES]
        return {name: chance / (1 + say) for name, chance in ranked}

    def matters_to(self, chances: Mapping[str, float]) -> bool:
        character = fold(self.text)
        return self.taught(chances).get(character, 0) > chances.get(character, 0) + _LEAST_CHANGE


@dataclass(frozen=True)
class Examples:
    ids: Sequence[int]
    texts: Sequence[str]
    shapes: NDArray[np.float32]

    def nearest(self, guesses: Guesses) -> list[Example | None]:
        """Each glyph's, where it makes a difference."""
        if not self.ids:
            return [None] * len(guesses)
        found = [
            Example(self.ids[at], self.texts[at], round(float(row[at]), 4))
            for start in range(0, len(guesses), _AT_ONCE)
            for row in guesses.shapes[start : start + _AT_ONCE] @ self.shapes.T
            for at in [int(row.argmax())]
        ]
        return [one if one.matters_to(guesses.folded(at)) else None for at, one in enumerate(found)]
