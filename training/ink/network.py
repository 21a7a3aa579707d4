"""The ink network.

It looks at a small copy of the picture, and says for each neighbourhood how colour decides
between ink and paper there, and whether that ink is the character's own. The rule is then
applied to the full picture, so edges keep their detail at little cost (after the guided filter
of He et al., 2013).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from calliindex.networks.ink import SIDE
from training.layers import enlarged, rectified, stage, unit

_WIDTHS = (16, 32, 48, 64)
_GRAIN = 4.0  # Grey levels. Fainter marks than this are not amplified.
_STEEPNESS = 3.0


class InkNetwork(nn.Module):
    """Takes (n, 128, 128, 3) bytes and (n, 4) hints, and gives (n, 128, 128) logits of ink."""

    def __init__(self) -> None:
        super().__init__()
        first, last = _WIDTHS[0], _WIDTHS[-1]
        self.stem = nn.Sequential(rectified(4, first, 2, 3), rectified(first, first))
        self.down = nn.ModuleList(
            nn.Sequential(stage(wide, wider, 0), rectified(wider, wider))
            for wide, wider in pairwise(_WIDTHS)
        )
        self.whole = nn.Sequential(nn.Linear(last, last), nn.ReLU(), nn.Linear(last, last))
        self.narrow = nn.ModuleList(unit(a, b, size=1) for a, b in pairwise(_WIDTHS[::-1]))
        self.mix = nn.ModuleList(rectified(width, width) for width in _WIDTHS[-2::-1])
        self.rule = nn.Conv2d(first, 6, 1)

    def forward(self, pixels: Tensor, hints: Tensor) -> Tensor:
        colours = pixels.permute(0, 3, 1, 2).float()
        small = functional.avg_pool2d(colours, 2)
        mean = small.mean((2, 3), keepdim=True)
        spread = (small - mean).square().mean((1, 2, 3), keepdim=True).sqrt() + _GRAIN
        levels = [self.stem(torch.cat([(small - mean) / spread, _inside(hints)], 1))]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        x = levels.pop()
        x = functional.relu(x + self.whole(x.mean((2, 3)))[..., None, None])
        for narrow, mix in zip(self.narrow, self.mix, strict=True):
            x = mix(levels.pop() + enlarged(narrow(x)))
        rule = functional.interpolate(self.rule(x).float().contiguous(), SIDE, mode="bilinear")
        on_red, on_green, on_blue, on_smooth, bias, own = rule.unbind(1)
        red, green, blue = ((colours.contiguous() - mean) / spread).unbind(1)
        smooth = functional.avg_pool2d(green[:, None], 3, 1, 1, count_include_pad=False)[:, 0]
        tone = on_red * red + on_green * green + on_blue * blue + on_smooth * smooth + bias
        logits: Tensor = _STEEPNESS * torch.minimum(tone, own + 1)
        return logits


def _inside(hints: Tensor) -> Tensor:
    """(n, 1, 64, 64): -0.5 outside each hint's left, top, right and bottom, and 0.5 within."""
    at = (torch.arange(SIDE // 2, device=hints.device) + 0.5) / (SIDE // 2)
    within = ((at > hints[:, :2, None]) & (at < hints[:, 2:, None])).float()
    return (within[:, 1, :, None] * within[:, 0, None, :])[:, None] - 0.5
