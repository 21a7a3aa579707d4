"""The training glyphs: their labels as numbers, how often each is drawn and how far it counts."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from calliindex.benchmarks.sheets import Sheets
from calliindex.networks.glyph import KINDS
from training.compose.stock import SIMPLE

UNKNOWN = -1

SHARES = {
    # These teach the alphabet.
    "calligraphers": 0.25,
    "fonts": 0.15,
    "shuowen": 0.04,
    # These teach style and hand.
    "web-pages": 0.08,
    "running-dictionary": 0.085,
    "cursive-dictionary": 0.015,
    "cursive-masters": 0.115,
    "standard-works": 0.04,
    "standard-dictionary": 0.06,
    "two-hands": 0.005,
    "pre-qin": 0.003,
    "pen-pages": 0.05,
    "pen-names": 0.025,
    "not-writing": 0.025,
    # `training.harvest` writes these, with the finder and the ink network.
    "found-in-scenes": 0.15,
    "found-in-fonts": 0.04,
    "found-in-pages": 0.045,
    "found-in-pictures": 0.04,
}
FONT_LIKE = ("calligraphers", "fonts", "shuowen")

_KIND_SHARES = (0.15, 0.15, 0.19, 0.21, 0.19, 0.03, 0.08)
_FONT_LIKE_TRUST = 0.35
_PEN_TRUST = 0.15
_SIMPLE_FAVOUR = 15
_FEWEST = 6  # Glyphs of a character or a hand.


class Corpus:
    def __init__(self, sheets: Sheets, alphabet: str, device: torch.device) -> None:
        sheets = sheets.where((sheets.split == "train") & np.isin(sheets.source, list(SHARES)))
        self.hands = frequent(sheets.hand[sheets.style != "not-writing"])
        kind, font_like = numbered(sheets.style, KINDS), np.isin(sheets.source, FONT_LIKE)
        chances = draw_chances(sheets)
        self.bits = torch.from_numpy(sheets.bits).to(device)
        self.character = torch.tensor(numbered(sheets.character, alphabet), device=device)
        self.hand = torch.tensor(numbered(sheets.hand, self.hands), device=device)
        self.kind = torch.tensor(kind, device=device)
        self.font_like = torch.tensor(font_like, device=device)
        self.trust = torch.tensor(_trust(kind, font_like, chances), device=device).float()
        self._edges = torch.tensor(chances.cumsum(), device=device)
        # Glyphs with no hand are paired within their source and kind.
        _, group = np.unique(sheets.source + sheets.style + sheets.hand, return_inverse=True)
        self._group = torch.tensor(group, device=device)
        self._by_group, self._sizes = self._group.argsort(), self._group.bincount()

    def draw_pairs(self, count: int) -> Tensor:
        """(2 * count,): each glyph is followed by another of its hand."""
        chances = torch.rand(count, device=self._edges.device, dtype=torch.float64)
        first = torch.searchsorted(self._edges, chances).clamp(max=len(self._edges) - 1)
        return torch.stack([first, self.partners(first)], 1).flatten()

    def partners(self, glyphs: Tensor) -> Tensor:
        group = self._group[glyphs]
        back = torch.randint_like(glyphs, len(self._group)) % self._sizes[group]
        return self._by_group[self._sizes.cumsum(0)[group] - 1 - back]


def frequent(names: NDArray[np.str_]) -> list[str]:
    distinct, counts = np.unique(names[names != ""], return_counts=True)
    return [str(name) for name in distinct[counts >= _FEWEST]]


def numbered(names: NDArray[np.str_], known: Sequence[str]) -> NDArray[np.int64]:
    number = {name: index for index, name in enumerate(known)}
    return np.array([number.get(name, UNKNOWN) for name in names.tolist()])


def draw_chances(sheets: Sheets) -> NDArray[np.float64]:
    """Each source has its share. Within it, a hand weighs as the square root of its size."""
    chances = np.zeros(len(sheets))
    for source, share in SHARES.items():
        if (own := sheets.source == source).any():
            _, hand, sizes = np.unique(sheets.hand[own], return_inverse=True, return_counts=True)
            weights = sizes[hand] ** np.where(sheets.hand[own] == "", -0.3, -0.5)
            if source in FONT_LIKE:
                weights *= 1 + _SIMPLE_FAVOUR * np.isin(sheets.character[own], list(SIMPLE))
            chances[own] = share * weights / weights.sum()
    return np.asarray(chances / chances.sum())


def _trust(
    kind: NDArray[np.int64], font_like: NDArray[np.bool_], chances: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Weights in the style loss, so that each kind has its share, mostly through real writing."""
    trust = np.where(font_like, _FONT_LIKE_TRUST, 1.0)
    for number, share in enumerate(_KIND_SHARES):
        if (own := kind == number).any():
            trust[own] *= share / (trust * chances)[own].sum()
    return np.where(kind == UNKNOWN, _PEN_TRUST, trust)
