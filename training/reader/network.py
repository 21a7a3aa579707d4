"""The reader goes on from the second stage of the glyph network, which it leaves as it is."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.glyph.network import GlyphNetwork


class Reader(nn.Module):
    """It starts as a copy of the glyph network's own last stage."""

    def __init__(self, glyph: GlyphNetwork, forms: int) -> None:
        super().__init__()
        self.stage, self.to_shape = copy.deepcopy(glyph.stages[-1]), copy.deepcopy(glyph.to_shape)
        self.alphabet = nn.Parameter(torch.zeros(forms, glyph.alphabet.shape[1]))

    def forward(self, strokes: Tensor) -> Tensor:
        """(n, 256) of unit length, and close for one character in any hand."""
        return functional.normalize(self.to_shape(self.stage(strokes)).float())

    def cosines(self, shape: Tensor) -> Tensor:
        """(n, forms) likeness to each form of the alphabet."""
        return shape @ functional.normalize(self.alphabet).T


class Front(nn.Module):
    """The layers that the reader shares with the glyph network."""

    def __init__(self, glyph: GlyphNetwork) -> None:
        super().__init__()
        self.layers = nn.Sequential(glyph.stem, *list(glyph.stages)[:-1])

    def forward(self, inks: Tensor) -> Tensor:
        strokes: Tensor = self.layers(inks[:, None].float() / 255)
        return strokes
