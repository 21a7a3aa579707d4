"""The first stages of ResNet-18 (He et al., 2016), with a style head and a hand head."""

from collections.abc import Sequence

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from calliindex.style.encoder import EMBEDDING_SIZE
from calliindex.vocabulary import STYLES

_PRETRAINED = "timm/resnet18.tv_in1k"
_REVISION = "bbd144b3e5565108aad885f145491d11bc6ce807"


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return torch.relu_(change + self.downsample(x))


class Network(nn.Module):
    """Layers bear the names of the pretrained file's."""

    def __init__(self, depths: Sequence[int]) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = _stage(64, 64, depths[0])
        self.layer2 = _stage(64, 128, depths[1])
        self.layer3 = _stage(128, 256, depths[2])
        self.norm = nn.BatchNorm1d(128 + 256)
        self.style = nn.Linear(128 + 256, len(STYLES) + 1)
        self.hand = nn.Linear(128 + 256, EMBEDDING_SIZE)

    def features(self, inks: Tensor) -> Tensor:
        """(n, 1, side, side) in 0..255 to (n, 384): the mean responses of two stages."""
        with torch.no_grad():  # Edge filters need no retraining, and are dear to train.
            x = functional.max_pool2d(self.bn1(self.conv1(inks / 85)), 3, 2, 1).relu_()
        strokes = self.layer2(self.layer1(x))
        parts = self.layer3(strokes)
        features: Tensor = self.norm(torch.cat([strokes.mean((2, 3)), parts.mean((2, 3))], 1))
        return features

    def forward(self, inks: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, 6), the last for "not Chinese writing", and unit embeddings (n, 128)."""
        features = self.features(inks)
        return self.style(features), functional.normalize(self.hand(features))


def pretrained(depths: Sequence[int]) -> Network:
    network = Network(depths)
    weights = load_file(hf_hub_download(_PRETRAINED, "model.safetensors", revision=_REVISION))
    weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)
    network.load_state_dict(weights, strict=False)
    nn.init.zeros_(network.style.weight)
    return network


def _stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Block(outputs if i else inputs, outputs) for i in range(depth)))
