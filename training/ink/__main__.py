"""Train the ink network. See docs/training.md."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from calliindex.benchmarks import sheets
from training import checkpoint, loop, pictures
from training.compose.stock import Stock
from training.ink.examples import Example, examples
from training.ink.network import InkNetwork

USUAL = loop.Schedule(steps=6000, batch=32, rate=5e-3)

_FRESH = 0.7  # Of a batch. The rest are seen again, which saves composing them.
_REMEMBERED = 4000


def main(arguments: Sequence[str] | None = None) -> None:
    parser = loop.command("ink", USUAL, __doc__)
    parser.add_argument("--pictures", type=Path, nargs="+", required=True, help=pictures.__doc__)
    options = parser.parse_args(arguments)
    schedule, device = loop.begin(options), loop.device()
    grounds = [pictures.rgb(path) for path in pictures.listed(options.pictures)]
    stock = Stock(sheets.read(options.glyphs), grounds, schedule.seed)
    network = InkNetwork().to(device)
    torch.nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    if options.start:
        checkpoint.load(network, options.start)
    fresh = examples(stock)
    recent: deque[Example] = deque(islice(fresh, schedule.batch), _REMEMBERED)

    def losses() -> loop.Losses:
        recent.extend(islice(fresh, round(_FRESH * schedule.batch)))
        batch = [one.varied(stock.dice) for one in stock.dice.sample(recent, schedule.batch)]
        pixels, hints, inks = (
            torch.from_numpy(np.stack(column)).to(device) for column in zip(*batch, strict=True)
        )
        logits, truth = network(pixels, hints), inks / 255
        ink = logits.sigmoid()
        # Dice's coefficient gives a thin pen the same say as a broad brush.
        agreement = (2 * (ink * truth).sum((1, 2)) + 50) / ((ink + truth).sum((1, 2)) + 50)
        return {
            "pixels": 2 * functional.binary_cross_entropy_with_logits(logits, truth),
            "overlap": 1 - agreement.mean(),
        }

    for _ in loop.optimise(network, losses, schedule, decay=0.02):
        checkpoint.save(network, options.out)


if __name__ == "__main__":
    main()
