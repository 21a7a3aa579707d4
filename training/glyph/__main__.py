"""Train the glyph network. See docs/training.md."""

from collections.abc import Sequence

import numpy as np
import torch

from calliindex.benchmarks import sheets
from calliindex.vocabulary import STYLES
from training import checkpoint, loop
from training.glyph.corpus import Corpus, frequent, numbered
from training.glyph.fit import Lesson
from training.glyph.network import GlyphNetwork
from training.glyph.wear import unworn

USUAL = loop.Schedule(steps=3000, batch=64, rate=6e-4)


def main(arguments: Sequence[str] | None = None) -> None:
    options = loop.command("glyph", USUAL, __doc__).parse_args(arguments)
    schedule, glyphs = loop.begin(options), sheets.read(options.glyphs)
    if options.start:
        alphabet = checkpoint.note(options.start, "alphabet")
    else:
        alphabet = "".join(frequent(glyphs.character[glyphs.split == "train"]))
    network = GlyphNetwork(len(alphabet)).to(loop.device())
    torch.nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
    lesson = Lesson(network, Corpus(glyphs, alphabet, loop.device()), schedule.batch)
    validation = glyphs.where((glyphs.split == "validation") & np.isin(glyphs.style, STYLES))
    if options.start:
        checkpoint.load(network, options.start)
        lesson.catch_up()
    for _ in loop.optimise(lesson, lesson.losses, schedule, decay=0.1):
        checkpoint.save(network, options.out, alphabet=alphabet)
    loop.log.info("validation: style %.3f, reading %.3f", *_measure(network, alphabet, validation))


@torch.no_grad()
def _measure(network: GlyphNetwork, alphabet: str, glyphs: sheets.Sheets) -> tuple[float, float]:
    named, read = [], []
    for bits in torch.split(torch.from_numpy(glyphs.bits), 64):
        seen = network(unworn(bits.to(loop.device())))
        named += seen.kind[:, : len(STYLES)].argmax(1).tolist()
        read += network.cosines(seen.shape).argmax(1).tolist()
    style = numbered(glyphs.style, STYLES)
    by_style = [np.mean(np.array(named)[style == one] == one) for one in np.unique(style)]
    right = numbered(glyphs.character, alphabet) == read
    return float(np.mean(by_style)), float(right[glyphs.character != ""].mean())


if __name__ == "__main__":
    main()
