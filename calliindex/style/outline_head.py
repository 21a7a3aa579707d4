"""A linear second opinion from a glyph's outline, which is joined to the network's.

The network sees the whole character coarsely. The outline shows how its strokes bend, swell and
end, so the two make different mistakes.
"""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from calliindex.imaging.outline_histograms import OUTLINE, outline_histograms

Table = NDArray[np.float32]


@dataclass(frozen=True)
class OutlineHead:
    mean: Table
    """(OUTLINE,)."""
    style: Table
    """(OUTLINE + 5 + 1, 5): calibrated logits from the outline, the network's answer and 1."""
    hand: Table
    """(OUTLINE, d): Fisher's discriminant over hands."""
    blend: Table
    """(128 + d, 128): one embedding from the network's and the outline's."""

    def join(
        self, outlines: Table, log_probabilities: Table, embeddings: Table
    ) -> tuple[Table, Table]:
        """Better (n, 5) log probabilities and (n, 128) embeddings than the network's own."""
        centred, ones = outlines - self.mean, np.ones((len(outlines), 1), np.float32)
        logits = np.hstack([centred, log_probabilities, ones]) @ self.style
        hands = np.hstack([embeddings, unit(centred @ self.hand)]) @ self.blend
        return log_softmax(logits, axis=1), unit(hands)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{name: table.astype(np.float16) for name, table in vars(self).items()})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as tables:
            return cls(**{name: tables[name].astype(np.float32) for name in tables})


def outlines_of(inks: Iterable[NDArray[np.uint8]]) -> Table:
    """(n, OUTLINE). A hairline never reaches full strength, so each is cut at half its own."""
    rows = [outline_histograms((ink >= ink.max() / 2).astype(np.uint8)) for ink in inks]
    return np.array(rows, np.float32).reshape(-1, OUTLINE)


def unit(rows: Table) -> Table:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9), np.float32)
