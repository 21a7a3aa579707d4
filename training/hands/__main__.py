"""Fit the hand network's heads and the reference populations. See docs/training.md."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from calliindex.benchmarks import sheets
from calliindex.networks.manifest import WEIGHTS
from calliindex.writer.auto.reference import POPULATIONS
from training import checkpoint, graph
from training.glyph.network import GlyphNetwork
from training.hands import export, fit, samples


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.hands", description=__doc__)
    add = parser.add_argument
    add("--glyphs", type=Path, required=True, help="the folder of glyph sheets")
    add("--out", type=Path, default=Path(str(WEIGHTS)), help="a folder; by default the package's")
    options = parser.parse_args(arguments)
    glyphs, rng = sheets.read([options.glyphs], "train"), np.random.default_rng(0)
    everything = [
        *samples.pen_pages(glyphs, rng),
        *samples.pen_names(glyphs, options.glyphs),
        *samples.brush_hands(glyphs, rng),
    ]
    path = checkpoint.FOLDER / "glyph.safetensors"
    checkpoint.load(network := GlyphNetwork(len(checkpoint.note(path, "alphabet"))), path)
    pooling = export.Pooled.fit(network, everything, rng)
    heads, populations = fit.reference([pooling.measure(one) for one in everything], rng)
    graph.ship("hand", pooling.with_heads(heads), options.out)
    text = json.dumps([asdict(one) for one in populations], indent=1)
    (options.out / POPULATIONS).write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
