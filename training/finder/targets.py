"""What the finder should say of a picture whose boxes are known, and the cost of saying else."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from calliindex.networks.finder import CHARACTER, LARGEST, SMALLEST, STAMP, STRIDE, TINY
from training.compose.sheet import Mark
from training.loop import Losses

_OFFSETS, _SIDES = slice(3, 5), slice(5, 7)
_WEIGHT, _EITHER = 7, 8
"""After the network's own maps: how far each cell's box counts, and where any answer will do."""


def targets(marks: Iterable[Mark], side: int) -> NDArray[np.float32]:
    cells = side // STRIDE
    maps = np.zeros((_EITHER + 1, cells, cells), np.float32)
    for mark in marks:
        x, y, w, h = (value / STRIDE for value in mark.box)
        rows, columns = (
            slice(max(0, int(start)), max(0, min(cells, math.ceil(start + length))))
            for start, length in ((y, h), (x, w))
        )
        shown, longer = maps[0, rows, columns].size, max(mark.box[2:])
        if longer < 1.15 * SMALLEST:
            maps[TINY, rows, columns] = not mark.is_stamp
        if not shown or not 0.75 * SMALLEST <= longer <= 1.3 * LARGEST:
            continue
        is_centred = 0 <= x + w / 2 < cells and 0 <= y + h / 2 < cells
        if SMALLEST <= longer <= LARGEST and shown > 0.7 * w * h and is_centred:
            kind = STAMP if mark.is_stamp else CHARACTER
            _draw(maps[:, rows, columns], kind, x - columns.start, y - rows.start, w, h)
        else:
            maps[_EITHER, rows, columns] = 1
    return maps


def losses(maps: Tensor, truth: Tensor) -> Losses:
    """CenterNet's focal loss on the centres, and an absolute loss on the boxes near them."""
    logits, heat = maps[:, :TINY], truth[:, :TINY]
    chance, peaks = logits.sigmoid(), heat > 0.999
    missed = -((1 - chance) ** 2) * functional.logsigmoid(logits) * peaks
    invented = -(chance**2) * (1 - heat) ** 4 * functional.logsigmoid(-logits)
    wrong = missed + invented * (1 - truth[:, _EITHER:])
    size = truth[:, _SIDES].amax(1, keepdim=True).exp()
    misplaced = 2 * (maps[:, _OFFSETS] - truth[:, _OFFSETS]).abs() / size
    misplaced = (misplaced + (maps[:, _SIDES] - truth[:, _SIDES]).abs()).sum(1) * truth[:, _WEIGHT]
    # Every picture has a say, or dense small print would drown a few large characters.
    counts = peaks.sum((1, 2, 3))
    say = torch.rsqrt(counts + 8.0)
    say = say / (say * counts).sum().clamp(min=1)
    return {
        "centres": wrong.sum((1, 2, 3)) @ say,
        "boxes": misplaced.sum((1, 2)) @ say,
        "tiny": functional.binary_cross_entropy_with_logits(maps[:, TINY], truth[:, TINY]),
    }


def _draw(maps: NDArray[np.float32], kind: int, x: float, y: float, w: float, h: float) -> None:
    """A bell on the centre's cell. The cells that it owns learn the box."""
    down, across = np.ogrid[: maps.shape[1], : maps.shape[2]]
    middle_x, middle_y = x + w / 2, y + h / 2
    spread = ((across - int(middle_x)) / max(w / 6.5, 0.5)) ** 2
    bell = np.exp(-0.5 * (spread + ((down - int(middle_y)) / max(h / 6.5, 0.5)) ** 2))
    own = (bell > 0.3) & (bell > maps[:TINY].max(axis=0))
    box = middle_x - 0.5 - across, middle_y - 0.5 - down, math.log(w), math.log(h)
    for layer, value in enumerate((*box, bell / max(bell[own].sum(), 1)), _OFFSETS.start):
        np.copyto(maps[layer], np.asarray(value), where=own)
    np.maximum(maps[kind], bell, out=maps[kind])
