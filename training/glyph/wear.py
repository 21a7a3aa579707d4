"""Degrade glyphs, a batch at a time. Every kind is worn alike, or wear would name the source.

Rows 0 and 1, 2 and 3 and so on are pairs. Each pair is worn as two characters of one work are.
"""

import torch
from torch import Tensor
from torch.nn import functional

from calliindex.benchmarks import sheets
from calliindex.networks.glyph import SIDE

QUIRKS = 36
"""The numbers that make an invented pen hand: slant, tilt, aspect, nib and a 4 x 4 warp."""

_WORN_SHARE = 0.6
_COARSE_SIDES = range(26, 74, 2)


def unpacked(bits: Tensor) -> Tensor:
    """(n, 128, 16) packed rows as (n, 1, 128, 128) in 0..1."""
    masks = 128 >> torch.arange(8, dtype=torch.uint8, device=bits.device)
    return (bits[..., None] & masks).ne(0).reshape(-1, 1, sheets.SIDE, sheets.SIDE).float()


def unworn(bits: Tensor) -> Tensor:
    shrink = _by_area(sheets.SIDE, SIDE).to(bits.device)
    return shrink @ unpacked(bits) @ shrink.T


def skeletons(ink: Tensor) -> Tensor:
    """Thin every stroke to one pixel (Zhang and Suen, 1984)."""
    ink, side = ink.to(torch.uint8), ink.shape[-1]
    clockwise = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))
    for sweep in range(22):
        padded = functional.pad(ink, (1, 1, 1, 1))
        ring = torch.stack([padded[..., y : y + side, x : x + side] for y, x in clockwise])
        count = ring.sum(0, dtype=torch.uint8)
        rises = ((1 - ring) & ring.roll(-1, 0)).sum(0, dtype=torch.uint8)
        north, east, south, west = ring[::2]
        inner = north & west & (east | south) if sweep % 2 else east & south & (north | west)
        ink = ink & ~((count >= 2) & (count <= 6) & (rises == 1) & (inner == 0))
    return ink.float()


class Wear:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._coarse = torch.stack([_coarsening(side) for side in _COARSE_SIDES]).to(device)
        steps = torch.arange(sheets.SIDE, device=device)
        self._gaps = (steps[:, None] - steps).square().float()
        line = torch.linspace(-1, 1, SIDE, device=device)
        self._y, self._x = torch.meshgrid(line, line, indexing="ij")

    def __call__(self, bits: Tensor, quirks: Tensor, by_pen: Tensor) -> Tensor:
        """(n, 1, 96, 96). Each is bent by its `quirks`, and written again where `by_pen`."""
        ink = unpacked(bits)
        if by_pen.any():
            ink[by_pen] = self._penned(ink[by_pen], quirks[by_pen, 3])
        ink = functional.grid_sample(ink, self._warp(quirks), align_corners=False)
        worn = self._chance(ink, _WORN_SHARE)
        soft = worn & self._chance(ink, 0.65)  # Spread or starved ink.
        ink = _at_full_strength(
            self._blurred(ink, torch.where(soft, self._between(ink, 0.5, 1.5), 0.4))
        )
        level = torch.where(soft, self._between(ink, 0.28, 0.62), 0.48)
        for share, change in ((0.4, self._ragged), (0.25, self._pitted), (0.17, self._chipped)):
            if (some := (worn & self._chance(ink, share)).flatten()).any():
                ink[some] = change(ink[some]).clamp(0, 1)
        small = (worn & self._chance(ink, 0.4)).flatten() & ~by_pen
        coarse = self._coarse[self._between(ink[small], 0, len(self._coarse) - 0.5).long()[:, 0, 0]]
        ink[small] = _at_full_strength(coarse @ ink[small] @ coarse.mT)
        return self._badly_cut((3 * (ink - level) + 0.5).clamp(0, 1))

    def _penned(self, ink: Tensor, quirk: Tensor) -> Tensor:
        nib = (1.5 + 0.45 * quirk).clamp(0.8, 2.8).view(-1, 1, 1, 1) * self._between(ink, 0.8, 1.2)
        return (self._blurred(skeletons(ink), nib) * nib * 2.5).clamp(0, 1)

    def _warp(self, quirks: Tensor) -> Tensor:
        def normal(sigma: float) -> Tensor:
            return sigma * torch.randn(len(quirks), 1, 1, 1, device=self._device)

        def shared(sigma: float) -> Tensor:
            return normal(sigma)[::2].repeat_interleave(2, 0)

        slant, tilt, aspect = quirks[:, :3].T.reshape(3, -1, 1, 1, 1)
        turn, zoom, stretch = shared(0.04), 1 + normal(0.02), shared(0.06) + 0.12 * aspect
        wide, tall = zoom * (1 + stretch.clamp(min=0)), zoom * (1 - stretch.clamp(max=0))
        x = wide * self._x + (shared(0.03) + 0.07 * slant - turn) * self._y + normal(0.015)
        y = tall * self._y + (turn + 0.08 * tilt) * self._x + normal(0.015)
        field = quirks[:, 4:].view(-1, 2, 4, 4)
        field = 0.035 * field + self._between(field, 0, 0.04) * torch.randn_like(field)
        bent = functional.interpolate(field, SIDE, mode="bicubic", align_corners=True)
        grid: Tensor = (torch.cat([x, y], 1) + bent).permute(0, 2, 3, 1)
        return grid

    def _ragged(self, ink: Tensor) -> Tensor:
        return ink + self._between(ink, 0.04, 0.22) * self._noise(ink, 0.6, 1.8) * (ink > 0.04)

    def _pitted(self, ink: Tensor) -> Tensor:
        patches = self._noise(ink, 0.6, 1.8) + 0.6 * self._noise(ink, 6, 10)
        return ink * (patches < self._between(ink, 1.2, 2.5))

    def _chipped(self, ink: Tensor) -> Tensor:
        return ink + (self._noise(ink, 0.9, 3) > self._between(ink, 2.2, 3))

    def _badly_cut(self, ink: Tensor) -> Tensor:
        """Lose one edge, or gain a neighbour's stroke there."""
        outwards = torch.where(self._chance(ink, 0.5), self._x, self._y)
        outwards = outwards * self._between(ink, -1, 1).sign()
        ink = ink * ~(self._chance(ink, 0.05) & (outwards > self._between(ink, 0.55, 0.85)))
        stray = self._chance(ink, 0.04) & (outwards > self._between(ink, 0.8, 0.95))
        return torch.maximum(ink, stray * ink.roll((1, SIDE // 2, SIDE // 2), (0, 2, 3)))

    def _blurred(self, ink: Tensor, sigma: Tensor) -> Tensor:
        side = ink.shape[-1]
        kernel = torch.exp(-self._gaps[:side, :side] / (2 * sigma * sigma))
        kernel = kernel / kernel.sum(-1, keepdim=True)
        return kernel @ ink @ kernel.mT

    def _noise(self, like: Tensor, finest: float, coarsest: float) -> Tensor:
        noise = self._blurred(torch.randn_like(like), self._between(like, finest, coarsest))
        return noise / noise.std((2, 3), keepdim=True)

    def _between(self, batch: Tensor, low: float, high: float) -> Tensor:
        for_pairs = torch.rand(len(batch) // 2, 1, 1, 1, device=self._device)
        return low + (high - low) * for_pairs.repeat_interleave(2, 0)

    def _chance(self, batch: Tensor, share: float) -> Tensor:
        return self._between(batch, 0, 1) < share


def _at_full_strength(ink: Tensor) -> Tensor:
    """Bring back thin strokes that blurring has paled."""
    strength = ink.square().sum((2, 3), keepdim=True) / ink.sum((2, 3), keepdim=True).clamp(min=1)
    return (ink / (1.35 * strength).clamp(0.1, 1)).clamp(max=1)


def _by_area(inputs: int, outputs: int) -> Tensor:
    """The matrix that shrinks one axis as `cv2.INTER_AREA` does."""
    edges, cells = torch.linspace(0, inputs, outputs + 1)[:, None], torch.arange(inputs)
    shared = (torch.minimum(edges[1:], cells + 1) - torch.maximum(edges[:-1], cells)).clamp(min=0)
    return shared / shared.sum(1, keepdim=True)


def _coarsening(side: int) -> Tensor:
    enlarge: Tensor = functional.interpolate(torch.eye(side)[None], SIDE, mode="linear")[0].T
    return enlarge @ _by_area(SIDE, side)
