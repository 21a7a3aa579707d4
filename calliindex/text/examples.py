"""Characters that people have transcribed, as examples for reading others like them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from calliindex.text.guesses import GUESSES
from calliindex.text.variants import fold

_EVEN, _SLOPE = 0.62, 25
"""The cosine at which an example is as good as all the network's doubt, and how fast that grows."""
_LEAST_DOUBT = 0.02
_AT_ONCE = 512


class Examples:
    def __init__(self, texts: Sequence[str], shapes: NDArray[np.float32]) -> None:
        self._characters, self._shapes = [fold(text) for text in texts], shapes
        self.typed = dict(zip(self._characters, texts, strict=True))

    def taught(
        self, shapes: NDArray[np.float32], chances: Sequence[Mapping[str, float]]
    ) -> list[dict[str, float]]:
        """The chances by folded character, once each glyph's nearest example has had its say."""
        taught = []
        for start in range(0, len(shapes), _AT_ONCE):
            cosines = shapes[start : start + _AT_ONCE] @ self._shapes.T
            for row, own in zip(cosines, chances[start:], strict=False):
                character = self._characters[row.argmax()]
                doubt = 1 - max(own.values()) + _LEAST_DOUBT
                say = doubt * float(np.exp(_SLOPE * (row.max() - _EVEN)))
                mixed = {**own, character: own.get(character, 0) + say}
                ranked = sorted(mixed.items(), key=lambda one: -one[1])[:GUESSES]
                taught.append({name: chance / (1 + say) for name, chance in ranked})
        return taught
