"""Train the finder. See docs/training.md."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from calliindex.benchmarks import sheets
from calliindex.imaging.ink import find_ink
from training import checkpoint, loop, pictures, real
from training.compose.scenes import Scene
from training.compose.sheet import Mark
from training.compose.stock import Stock
from training.finder.examples import Examples
from training.finder.network import Finder
from training.finder.targets import losses, targets

USUAL = loop.Schedule(steps=2000, batch=8, rate=1e-3)

_GLANCES_A_PAGE = 2
_GLANCE_WEIGHT = 0.4


def main(arguments: Sequence[str] | None = None) -> None:
    parser = loop.command("finder", USUAL, __doc__)
    parser.add_argument("--pictures", type=Path, nargs="+", required=True, help=pictures.__doc__)
    parser.add_argument("--boxed", type=Path, help="a folder of real pages with their boxes.csv")
    parser.add_argument("--crops", type=Path, help="a folder of real crops with their labels.csv")
    options = parser.parse_args(arguments)
    schedule, glyphs = loop.begin(options), sheets.read(options.glyphs)
    grounds = [pictures.rgb(path) for path in pictures.listed(options.pictures)]
    examples = Examples(
        Stock(glyphs, grounds, schedule.seed),
        real.boxed_pages(options.boxed) if options.boxed else [],
        _boxed_crops(options.crops, set(glyphs.hand[glyphs.split != "train"])),
    )
    network = Finder().to(loop.device())
    torch.nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    if options.start:
        checkpoint.load(network, options.start)

    def both() -> loop.Losses:
        # Glances are largely padding, and must not set the statistics of batch normalisation.
        glances = _judge(network.eval(), examples.glance, _GLANCES_A_PAGE * schedule.batch)
        on_pages = _judge(network.train(), examples.page, schedule.batch)
        return on_pages | {"glances": _GLANCE_WEIGHT * torch.stack([*glances.values()]).sum()}

    for _ in loop.optimise(network, both, schedule):
        checkpoint.save(network, options.out)


def _judge(network: Finder, example: Callable[[], Scene], count: int) -> loop.Losses:
    batch = [example() for _ in range(count)]
    pixels = np.stack([scene.pixels for scene in batch])
    truth = np.stack([targets(scene.marks, len(scene.pixels)) for scene in batch])
    with loop.fast_arithmetic():
        maps = network(torch.from_numpy(pixels).to(loop.device()))
    return losses(maps, torch.from_numpy(truth).to(loop.device()))


def _boxed_crops(folder: Path | None, set_aside: Collection[str]) -> list[Scene]:
    """Model-labelled: each box is that of the ink."""
    crops = islice(real.labelled(folder, set_aside), None, None, 2) if folder else ()
    return [Scene(pixels, [Mark(one.box)]) for pixels, _ in crops if (one := find_ink(pixels))]


if __name__ == "__main__":
    main()
