"""The finder as it ships."""

import onnx
from torch import Tensor

from training import graph
from training.finder.examples import Examples
from training.finder.network import Finder

_SAMPLES = 40
_INT8 = ("/stages", "/narrow", "/mix", "/Add", "/Resize")
"""The stem is quicker without, and the head's scores and sizes could not share a scale."""


def exported(
    weights: dict[str, Tensor], examples: Examples, in_int8: bool = True
) -> onnx.ModelProto:
    network = Finder()
    network.load_state_dict(weights)
    samples = [{"pixels": examples.page().pixels.copy()[None]} for _ in range(_SAMPLES)]
    model = graph.traced(network, samples[0], ["maps"], free_axes=(0, 1, 2))
    return graph.quantised(model, samples, _INT8) if in_int8 else model
