"""The glyph network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from calliindex.networks.glyph import KINDS, Pose
from training.layers import rectified, stage, unit

HAND_SIZE = 128
READING_SCALE = 30
"""What cosines are multiplied by before their softmax."""

_WIDTHS = (32, 64, 128, 256)
_BLOCKS = (1, 2, 3)
_TEXTURED = 2  # The stages that are fine enough to show the texture of a stroke.
_PARTS = 512
_SHAPE_SIZE = 256


class Seen(NamedTuple):
    kind: Tensor
    """Logits over KINDS."""
    pose: Tensor
    """Logits over the poses."""
    shape: Tensor
    """Of unit length, and close for one character in any hand."""
    hand: Tensor
    """Of unit length, and close for one hand whatever it says."""
    work: Tensor
    """Of unit length, and close only where the brush, the wear and the hand are all alike."""
    statistics: Tensor
    """The deviations and the means of the early responses, for a head that is fitted afterwards."""
    strokes: Tensor
    """The second stage's responses, from which the reader goes on."""


class GlyphNetwork(nn.Module):
    """Takes (n, 1, 96, 96) ink in 0..1."""

    def __init__(self, characters: int) -> None:
        super().__init__()
        top = _WIDTHS[-1]
        pooled = sum(_WIDTHS[1:]) + top
        self.stem = rectified(1, _WIDTHS[0], 2, 5)
        self.stages = nn.ModuleList(map(stage, _WIDTHS, _WIDTHS[1:], _BLOCKS))
        self.to_shape = nn.Sequential(
            unit(top, _PARTS, size=1),
            nn.ReLU(),
            nn.Conv2d(_PARTS, _PARTS, 6, groups=_PARTS, bias=False),
            nn.BatchNorm2d(_PARTS),
            nn.Flatten(),
            nn.Linear(_PARTS, _SHAPE_SIZE, bias=False),
            nn.BatchNorm1d(_SHAPE_SIZE),
        )
        self.to_manner = rectified(top, top, size=1)
        self.norm = nn.BatchNorm1d(pooled)
        self.kind = nn.Sequential(nn.Dropout(0.2), nn.Linear(pooled, len(KINDS)))
        self.pose = nn.Linear(pooled + _SHAPE_SIZE, len(Pose))
        self.hand = nn.Sequential(
            nn.Linear(pooled, HAND_SIZE, bias=False), nn.BatchNorm1d(HAND_SIZE)
        )
        statistics = pooled + sum(_WIDTHS[1 : _TEXTURED + 1])
        self.work = nn.Sequential(
            nn.BatchNorm1d(statistics), nn.Linear(statistics, HAND_SIZE), nn.BatchNorm1d(HAND_SIZE)
        )
        self.alphabet = nn.Parameter(0.02 * torch.randn(characters, _SHAPE_SIZE))

    def forward(self, ink: Tensor) -> Seen:
        x, means, deviations = self.stem(ink), [], []
        for depth, layer in enumerate(self.stages):
            strokes, x = x, layer(x)
            means.append(x.mean((2, 3)))
            if depth < _TEXTURED:
                variance = (x * x).mean((2, 3)).float() - means[-1].float() ** 2
                deviations.append(variance.clamp(min=1e-4).sqrt())
        means.append(self.to_manner(x).mean((2, 3)))
        shape, manner = self.to_shape(x).float(), self.norm(torch.cat(means, 1))
        statistics = torch.cat([*deviations, *means], 1)
        return Seen(
            self.kind(manner).float(),
            self.pose(torch.cat([manner, shape], 1)).float(),
            functional.normalize(shape),
            functional.normalize(self.hand(manner).float()),
            functional.normalize(self.work(statistics).float()),
            statistics[:, : 2 * sum(_WIDTHS[1 : _TEXTURED + 1])],
            strokes,
        )

    def cosines(self, shape: Tensor) -> Tensor:
        """(n, characters) likeness to each character of the alphabet."""
        return shape @ functional.normalize(self.alphabet).T
