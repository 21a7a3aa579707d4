"""The finder: a small feature pyramid with the heads of CenterNet (Zhou et al., 2019)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from training.layers import enlarged, rectified, stage, unit

_WIDTHS = (16, 32, 64, 96, 128)
_BLOCKS = (1, 2, 2, 2)
_FIRST_GUESS = (-4.0, -4, -4, 0, 0, 2, 2)  # Nothing here, and otherwise a box of 30 px.


class Finder(nn.Module):
    """(n, h, w, 3) bytes to (n, 7, h / 4, w / 4), as `calliindex.networks.finder` reads them."""

    def __init__(self) -> None:
        super().__init__()
        back_up = _WIDTHS[:0:-1]
        self.stem = rectified(3, _WIDTHS[0], 2)
        self.stages = nn.ModuleList(map(stage, _WIDTHS, _WIDTHS[1:], _BLOCKS))
        self.narrow = nn.ModuleList(unit(a, b, size=1) for a, b in pairwise(back_up))
        self.mix = nn.ModuleList(rectified(width, width) for width in back_up[1:])
        self.head = nn.Conv2d(back_up[-1], len(_FIRST_GUESS), 3, padding=1)
        self.head.bias = nn.Parameter(torch.tensor(_FIRST_GUESS))

    def forward(self, pixels: Tensor) -> Tensor:
        levels = [self.stem(pixels.permute(0, 3, 1, 2).float() * (4 / 255) - 2)]
        for layer in self.stages:
            levels.append(layer(levels[-1]))
        x = levels.pop()
        for narrow, mix in zip(self.narrow, self.mix, strict=True):
            x = mix(levels.pop() + enlarged(narrow(x)))
        maps: Tensor = self.head(x)
        return maps.float()
