"""Train the reader. See docs/training.md."""

import copy
import functools
from collections.abc import Sequence

import numpy as np
import torch

from calliindex.benchmarks import sheets
from calliindex.networks.glyph import shrunk
from calliindex.networks.runtime import Network
from calliindex.text.variants import fold
from training import checkpoint, graph, loop
from training.glyph.corpus import draw_chances, numbered
from training.glyph.network import GlyphNetwork
from training.reader import alphabet, labels
from training.reader.fit import Lesson
from training.reader.network import Front, Reader

USUAL = loop.Schedule(steps=3000, batch=96, rate=8e-4)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = loop.command("reader", USUAL, __doc__)
    parser.add_argument("--keep", type=float, default=0.0, help="share of --start in the result")
    options = parser.parse_args(arguments)
    schedule, glyphs = loop.begin(options), labels.with_readings(sheets.read(options.glyphs))
    known = checkpoint.note(shared := checkpoint.FOLDER / "glyph.safetensors", "alphabet")
    checkpoint.load(glyph := GlyphNetwork(len(known)), shared)
    forms = checkpoint.note(options.start, "alphabet") if options.start else alphabet.forms(known)
    reader = Reader(glyph, len(forms)).to(loop.device())
    torch.nn.utils.convert_conv2d_weight_memory_format(reader, torch.channels_last)
    lesson = Lesson(_in_int8(Front(glyph), glyphs), reader, forms, glyphs)
    if options.start:
        checkpoint.load(reader, options.start)
        lesson.read_the_unread()
    else:
        rows = torch.tensor(numbered(np.array([fold(one) for one in forms]), known))
        reader.alphabet.data[rows >= 0] = glyph.alphabet.data[rows[rows >= 0]].to(loop.device())
        lesson.imprint()
    validation = glyphs.where((glyphs.split == "validation") & (glyphs.character != ""))
    losses = functools.partial(lesson.losses, schedule.batch)
    first = copy.deepcopy(reader.state_dict())
    for step in loop.optimise(reader, losses, schedule):
        if step == schedule.steps:  # A mean reads new hands better than either (Wortsman, 2022).
            for name, values in reader.state_dict().items():
                if values.is_floating_point():
                    values.lerp_(first[name], options.keep)
        checkpoint.save(reader, options.out, alphabet=forms)
        _measure(lesson, forms, validation)


def _in_int8(front: Front, glyphs: sheets.Sheets) -> Network:
    """As the shared layers ship. They run five times as fast so, and the reader learns to suit."""
    typical = np.random.default_rng(0).choice(len(glyphs), (16, 16), p=draw_chances(glyphs))
    batches = [{"inks": shrunk(glyphs.inks(some))} for some in typical]
    model = graph.quantised(graph.traced(front, batches[0], ["strokes"]), batches, ["/layers"])
    return Network(model.SerializeToString())


@torch.no_grad()
def _measure(lesson: Lesson, forms: str, glyphs: sheets.Sheets) -> None:
    read = lesson.reader.cosines(lesson.shapes(torch.from_numpy(glyphs.bits))).argmax(1).tolist()
    right = np.array([fold(forms[one]) for one in read]) == glyphs.character
    styles = np.unique(glyphs.style).tolist()
    by_style = [f"{style} {right[glyphs.style == style].mean():.3f}" for style in styles]
    loop.log.info("validation: %s", ", ".join(by_style))


if __name__ == "__main__":
    main()
