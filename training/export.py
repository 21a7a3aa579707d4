"""Export a checkpoint as the file that the package ships. See docs/training.md."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from safetensors.torch import load_file

from calliindex.benchmarks import sheets
from calliindex.networks.manifest import WEIGHTS
from calliindex.text.language import classical
from calliindex.vocabulary import STYLES
from training import checkpoint, graph, pictures
from training.compose.stock import Stock
from training.finder import export as finder
from training.finder.examples import Examples
from training.glyph import export as glyph
from training.glyph.corpus import draw_chances
from training.glyph.heads import Heads
from training.glyph.network import GlyphNetwork
from training.ink import export as ink
from training.reader.export import Guessing
from training.reader.labels import with_readings
from training.reader.network import Reader

_RANGE_SAMPLES = 256
_PEN_GLYPHS = 2000
_GLYPHS_A_HAND = 30


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.export", description=__doc__)
    add = parser.add_argument
    add("network", choices=["ink", "finder", "glyph"])
    add("--checkpoint", type=Path, help="by default, the network's own")
    add("--glyphs", type=Path, nargs="+", default=[], help="for the finder and the glyph network")
    add("--pictures", type=Path, nargs="+", default=[], help="for the finder")
    add("--float", action="store_true", help="without int8, to measure what that costs")
    add("--out", type=Path, default=Path(str(WEIGHTS)), help="a folder; by default the package's")
    options = parser.parse_args(arguments)
    path = options.checkpoint or checkpoint.FOLDER / f"{options.network}.safetensors"
    if options.network == "ink":
        model = ink.exported(load_file(path))
    elif options.network == "finder":
        grounds = [pictures.rgb(one) for one in pictures.listed(options.pictures)]
        examples = Examples(Stock(sheets.read(options.glyphs), grounds, 0), [], [])
        model = finder.exported(load_file(path), examples, not options.float)
    else:
        model = _glyph_network(path, with_readings(sheets.read(options.glyphs)), not options.float)
    graph.ship(options.network, model, options.out)


def _glyph_network(path: Path, glyphs: sheets.Sheets, in_int8: bool) -> onnx.ModelProto:
    alphabet, rng = checkpoint.note(path, "alphabet"), np.random.default_rng(0)
    network = GlyphNetwork(len(alphabet))
    checkpoint.load(network, path)
    train, unseen = (glyphs.where(glyphs.split == split) for split in ("train", "validation"))
    typical = train.inks(rng.choice(len(train), _RANGE_SAMPLES, p=draw_chances(train)))
    forms = checkpoint.note(branch := checkpoint.FOLDER / "reader.safetensors", "alphabet")
    checkpoint.load(reader := Reader(network, len(forms)), branch)
    trunk = glyph.trunk(network, reader, typical, in_int8)

    is_brush = np.isin(train.style, STYLES) & ~np.isin(train.source, ["fonts", "found-in-scenes"])
    order = rng.permutation(np.flatnonzero(is_brush & (train.hand != "")))
    order = order[np.argsort(train.hand[order], kind="stable")]
    hands = train.hand[order]
    chosen = train.where(order[np.arange(len(order)) - hands.searchsorted(hands) < _GLYPHS_A_HAND])
    traits = glyph.traits(trunk, chosen.inks())
    heads = Heads(guessing := Guessing(forms, classical()), traits.statistics.shape[1])
    heads.discriminate(traits, chosen.hand)
    pen = rng.permutation(np.flatnonzero(np.char.startswith(train.source, "pen-")))[:_PEN_GLYPHS]
    heads.tell_pen_from_brush(glyph.traits(trunk, train.inks(pen)), traits)
    heads.calibrate(of_unseen := glyph.traits(trunk, unseen.inks()), unseen)
    is_read = unseen.character != ""
    cosines, kinds = of_unseen.cosines[is_read.nonzero()], of_unseen.kind[is_read.nonzero()]
    guessing.calibrate(cosines, heads.styles(kinds).exp().detach(), unseen.where(is_read))
    return glyph.joined(trunk, heads, traits)


if __name__ == "__main__":
    main()
