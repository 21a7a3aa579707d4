"""The hand network as it ships. Its heads are fitted to what the int8 layers give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
import torch

from calliindex.networks import hand
from calliindex.networks.runtime import Network
from training import graph
from training.glyph.network import GlyphNetwork
from training.hands.network import Heads, Pooling
from training.hands.samples import Inks, Sample
from training.hands.spaces import Floats, Linear, Measured

_COMPONENTS = 900
_TYPICAL, _FOR_RANGES = 8000, 256  # Glyphs.


@dataclass(frozen=True)
class Pooled:
    """The pooling layers, and the leading principal components of their products."""

    model: onnx.ModelProto
    network: Network
    typical: Floats
    mean: Floats
    deviation: Floats
    axes: Floats

    @classmethod
    def fit(cls, glyph: GlyphNetwork, samples: Sequence[Sample], rng: np.random.Generator) -> Self:
        inks: Inks = np.concatenate([one.inks for one in samples])
        shown = hand.prepared(inks[rng.permutation(len(inks))[:_TYPICAL]])[0]
        batches = [{"inks": shown[at : at + 16]} for at in range(0, len(shown[:_FOR_RANGES]), 16)]
        model = graph.traced(Pooling(glyph), batches[0], ["products"])
        model = graph.quantised(model, batches, ["/layers"])
        network = Network(model.SerializeToString())
        products = network.run(8, inks=shown)[0]
        mean, deviation = products.mean(axis=0), products.std(axis=0) + 0.01 * products.std()
        rows = (products - mean) / deviation
        _, _, axes = torch.svd_lowrank(torch.from_numpy(rows), min(_COMPONENTS, len(rows)), niter=1)
        return cls(model, network, products[:_FOR_RANGES], mean, deviation, axes.numpy())

    def measure(self, sample: Sample) -> Measured:
        shown, weights = hand.prepared(sample.inks)
        products = self.network.run(8, inks=shown)[0]
        return Measured(sample, (products - self.mean) / self.deviation @ self.axes, weights)

    def with_heads(self, heads: Linear) -> onnx.ModelProto:
        arrays = self.mean, self.deviation, self.axes @ heads.weight, heads.bias
        top = Heads(*(torch.tensor(one, dtype=torch.float32) for one in arrays))
        batches = [{"products": self.typical}]
        model = graph.quantised(graph.traced(top, batches[0], ["traits"]), batches, ["/MatMul"])
        return graph.stacked(self.model, model)
