"""How often characters, and pairs of them, occur in classical Chinese. Characters are folded."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import NDArray

FILE = resources.files("calliindex.text") / "language.npz"


@dataclass(frozen=True)
class Language:
    characters: NDArray[np.uint32]
    """Code points, rising."""
    counts: NDArray[np.uint32]
    pairs: NDArray[np.uint32]
    """Rising: the first character's place times the number of characters, plus the second's."""
    affinities: NDArray[np.float16]
    """The log of how much oftener each pair occurs than it would by chance."""

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> Self:
        with np.load(file) as arrays:
            return cls(**arrays)

    def log_frequency(self, character: str) -> float:
        (place,) = self._places(np.array([ord(character[0])]))
        return float(np.log(1 + (self.counts[place] if place >= 0 else 0)))

    def affinity(
        self, firsts: NDArray[np.integer], seconds: NDArray[np.integer]
    ) -> NDArray[np.float32]:
        """Of code points, which broadcast. 0 for a pair that is seldom or never seen."""
        a, b = self._places(firsts), self._places(seconds)
        keys = (a * len(self.characters) + b).astype(np.uint32)
        at = self.pairs.searchsorted(keys).clip(max=len(self.pairs) - 1)
        is_known = (a >= 0) & (b >= 0) & (self.pairs[at] == keys)
        return np.asarray(is_known * self.affinities[at], np.float32)

    def _places(self, code_points: NDArray[np.integer]) -> NDArray[np.intp]:
        at = self.characters.searchsorted(code_points.astype(np.uint32))
        at = at.clip(max=len(self.characters) - 1)
        return np.where(self.characters[at] == code_points, at, -1)


@cache
def classical() -> Language:
    with FILE.open("rb") as file:
        return Language.load(file)
