"""The hand network: the glyph network's first layers, second-order pooling, and linear heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calliindex.networks import hand
from training.glyph.network import GlyphNetwork

_CHANNELS = 128
_UNIT_PARTS = hand.PEN, hand.BRUSH, hand.PEN_TEXT, hand.BRUSH_TEXT, hand.LOOK


class Pooling(nn.Module):
    """How often each pair of stroke detectors fires in one place. Roots even out the variance."""

    def __init__(self, glyph: GlyphNetwork) -> None:
        super().__init__()
        self.layers = nn.Sequential(glyph.stem, *list(glyph.stages)[:-1])
        self.pairs = nn.Buffer(torch.ones(_CHANNELS, _CHANNELS).triu().flatten().nonzero()[:, 0])

    def forward(self, inks: Tensor) -> Tensor:
        roots = self.layers(inks[:, None].float() / 255).flatten(2).sqrt()
        products = (roots @ roots.transpose(1, 2)).flatten(1)[:, self.pairs]
        return functional.normalize(products.sqrt())


class Heads(nn.Module):
    """From standardised products to all of a glyph's traits but its weight."""

    def __init__(self, mean: Tensor, deviation: Tensor, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = nn.Buffer(mean), nn.Buffer(deviation)
        self.weight, self.bias = nn.Buffer(weight), nn.Buffer(bias)

    def forward(self, products: Tensor) -> Tensor:
        return finished((products - self.mean) / self.deviation @ self.weight + self.bias)


def finished(raw: Tensor) -> Tensor:
    parts = [functional.normalize(raw[:, part]) for part in _UNIT_PARTS]
    return torch.cat([*parts, raw[:, hand.KIND].softmax(1)], 1)
