"""The ink network as it ships."""

import numpy as np
import onnx
import torch
from torch import Tensor

from calliindex.networks.ink import SIDE
from training import graph
from training.ink.network import InkNetwork

_BENEFIT_OF_DOUBT = 0.3
"""On whether ink is the character's own, since a lost stroke does more harm than a kept speck."""


class _Shipped(InkNetwork):
    def forward(self, pixels: Tensor, hints: Tensor) -> Tensor:
        return (255.5 * super().forward(pixels, hints).sigmoid()).to(torch.uint8)


def exported(weights: dict[str, Tensor]) -> onnx.ModelProto:
    network = _Shipped()
    network.load_state_dict(weights)
    network.get_parameter("rule.bias").data[-1] += _BENEFIT_OF_DOUBT
    pixels, hints = np.zeros((2, SIDE, SIDE, 3), np.uint8), np.zeros((2, 4), np.float32)
    return graph.traced(network, {"pixels": pixels, "hints": hints}, ["cover"])
