"""The glyph network as it ships: an int8 trunk, and heads that are fitted to what that gives."""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from calliindex.networks.glyph import Opinions, shrunk
from calliindex.networks.runtime import Network
from training import graph
from training.glyph.network import GlyphNetwork
from training.reader.network import Reader

Inks = Sequence[NDArray[np.uint8]] | NDArray[np.uint8]

_INT8 = ("stem", "stages", "to_shape/to_shape.0", "to_shape/to_shape.1", "to_manner")
_READER_INT8 = ("/reader/stage", "/reader/to_shape/to_shape.0", "/reader/to_shape/to_shape.1")


class Traits(NamedTuple):
    """What the trunk says of n glyphs."""

    kind: Tensor
    pose: Tensor
    shape: Tensor
    """The reader's."""
    statistics: Tensor
    work: Tensor
    cosines: Tensor
    """To each of the reader's forms."""
    likeness: Tensor
    """The trunk's own cosine to the most like character."""


class _Trunk(nn.Module):
    def __init__(self, network: GlyphNetwork, reader: Reader) -> None:
        super().__init__()
        self.network, self.reader = network, reader
        self.alphabet = nn.Buffer(functional.normalize(network.alphabet.detach()).T.contiguous())
        self.forms = nn.Buffer(functional.normalize(reader.alphabet.detach()).T.contiguous())

    def forward(self, inks: Tensor) -> Traits:
        seen = self.network(inks[:, None].float() / 255)
        shape, likeness = self.reader(seen.strokes), (seen.shape @ self.alphabet).amax(1)
        cosines = shape @ self.forms
        return Traits(seen.kind, seen.pose, shape, seen.statistics, seen.work, cosines, likeness)


def trunk(
    network: GlyphNetwork, reader: Reader, samples: Inks, in_int8: bool = True
) -> onnx.ModelProto:
    batches = [{"inks": shrunk(samples[at : at + 16])} for at in range(0, len(samples), 16)]
    model = graph.traced(_Trunk(network, reader), batches[0], Traits._fields)
    layers = ["/MatMul", *_READER_INT8, *(f"/network/{name}" for name in _INT8)]
    return graph.quantised(model, batches, layers) if in_int8 else model


def traits(model: onnx.ModelProto, inks: Inks) -> Traits:
    return Traits(
        *map(torch.from_numpy, Network(model.SerializeToString()).run(8, inks=shrunk(inks)))
    )


def joined(model: onnx.ModelProto, heads: nn.Module, example: Traits) -> onnx.ModelProto:
    """The trunk, followed by heads that turn its `Traits` into `Opinions`."""
    inputs = {name: rows[:2].numpy() for name, rows in example._asdict().items()}
    outputs = [field.name for field in fields(Opinions)]
    return graph.stacked(model, graph.traced(heads, inputs, outputs))
