"""A few steps of each command. PyTorch is imported in the tests, so that they can be skipped."""

import importlib
import json
import logging
import re

import numpy as np
import pytest

from calliindex.networks import glyph, ink, runtime
from tests.support import write_files

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(legacy TorchScript|will be removed|feature will)"
)


def train(name, *arguments):
    importlib.import_module(f"training.{name}.__main__").main([*map(str, arguments), "--threads=1"])


@pytest.fixture(scope="module")
def stock(glyphs, pictures):
    from calliindex.benchmarks import sheets
    from training import pictures as photographs
    from training.compose.stock import Stock

    return Stock(sheets.read([glyphs]), [photographs.rgb(pictures / "1.jpg")], seed=0)


@pytest.mark.parametrize(
    ("name", "batch"), [("ink", 4), ("finder", 1), ("glyph", 4), ("reader", 4)]
)
def test_a_few_steps_go_on_from_the_checkpoint(name, batch, glyphs, pictures, tmp_path, caplog):
    from safetensors.torch import load_file

    from training.checkpoint import FOLDER

    data = ["--glyphs", glyphs, *(["--pictures", pictures] * (name in ("ink", "finder")))]
    with caplog.at_level(logging.INFO, "training"):
        train(
            name, *data, "--steps=2", f"--batch={batch}", "--rate=0.02", "--out", tmp_path / "new"
        )
    losses = re.findall(r"[a-z] (\S+?)(?:,|$)", re.search("step 2 of 2: (.*)", caplog.text)[1])
    assert np.isfinite(np.array(losses, float)).all()
    before, after = load_file(FOLDER / f"{name}.safetensors"), load_file(tmp_path / "new")
    assert before.keys() == after.keys()
    kernels = [key for key in before if before[key].ndim == 4]
    assert all(0 < (after[key] - before[key]).abs().max() < 0.01 for key in kernels)


def test_an_exported_checkpoint_is_what_ships(stock, tmp_path):
    from training import export
    from training.compose import scenes

    export.main(["ink", "--out", str(tmp_path)])
    assert json.loads((tmp_path / "manifest.json").read_bytes()).keys() == {"ink"}
    pixels = scenes.single(stock).pixels
    seen = ink.view(pixels, (0, 0, pixels.shape[1], pixels.shape[0]))
    exported = runtime.Network((tmp_path / "ink.onnx").read_bytes())
    [cover] = exported.run(1, pixels=seen.pixels[None], hints=np.float32([seen.hint]))
    assert cover.max() > 127
    np.testing.assert_allclose(cover, ink.cover([seen]), atol=1)


def test_int8_keeps_the_glyph_networks_answers(glyphs):
    """On the processor that runs this, since some compute int8 differently."""
    import torch

    from calliindex.benchmarks import sheets
    from training import checkpoint
    from training.glyph.network import GlyphNetwork
    from training.reader.network import Reader

    path = checkpoint.FOLDER / "glyph.safetensors"
    network = GlyphNetwork(len(checkpoint.note(path, "alphabet"))).eval()
    checkpoint.load(network, path)
    inks = sheets.read([glyphs]).inks(slice(0, 40, 2))
    with torch.no_grad():
        exact = network(torch.from_numpy(glyph.shrunk(inks))[:, None] / 255)
    said = glyph.consult(inks)
    path = checkpoint.FOLDER / "reader.safetensors"
    checkpoint.load(reader := Reader(network, len(checkpoint.note(path, "alphabet"))).eval(), path)
    assert (said.shapes * reader(exact.strokes).detach().numpy()).sum(axis=1).min() > 0.97
    assert np.abs(np.exp(said.poses) - exact.pose.softmax(1).numpy()).max() < 0.1
    assert np.abs(said.printed - exact.kind.softmax(1)[:, 5].numpy()).max() < 0.1


def test_the_finders_targets_decode_to_the_boxes_that_made_them():
    from calliindex.networks.finder import STRIDE
    from training.compose.sheet import Mark
    from training.finder.targets import targets

    boxes = [(10, 21, 40, 33), (90, 60, 17, 25)]
    maps = targets([Mark(boxes[0]), Mark(boxes[1], is_stamp=True)], 128)
    for kind, box in enumerate(boxes):
        [(y, x)] = np.argwhere(maps[kind] == 1)
        sides = np.exp(maps[5:7, y, x])
        corner = np.array([x, y]) + 0.5 + maps[3:5, y, x] - sides / 2
        np.testing.assert_allclose(STRIDE * np.r_[corner, sides], box, atol=1e-3)


def test_composed_marks_lie_on_their_ink(stock):
    from training.ink.examples import examples

    fresh = examples(stock)
    written = [one for one in (next(fresh) for _ in range(60)) if one.ink.any()]
    contrasts = [
        np.abs(
            one.pixels[one.ink > 127].mean(axis=0) - one.pixels[one.ink < 127].mean(axis=0)
        ).max()
        for one in written
    ]
    assert len(written) > 40
    assert np.median(contrasts) > 50


def test_the_hand_network_and_its_populations_are_fitted_from_sheets(pens, tmp_path, monkeypatch):
    from calliindex.benchmarks import sheets
    from calliindex.networks import hand
    from training.hands import __main__, fit, samples, trials

    monkeypatch.setattr(samples, "_scanned", lambda inks, *_: inks)
    monkeypatch.setattr(samples, "CHANGES", ("thicker",))
    monkeypatch.setattr(fit, "_FOLDS", 2)
    monkeypatch.setattr(trials, "_MOST_FITTED", 500)
    keys = [(writer, number) for writer in range(6) for number in range(20)]
    inks = [pens.inks[writer][number] for writer, number in keys]
    pages = [("", "", f"{writer}-{number // 10}", "train") for writer, number in keys]
    sheets.write(tmp_path / "pen-pages.tif", inks, pages)
    brushed = [("", "standard", str(writer), "train") for writer, _ in keys]
    sheets.write(tmp_path / "calligraphers.tif", inks, brushed)
    pens.write_names(tmp_path, hands=2, characters=4, split="train")
    __main__.main(["--glyphs", str(tmp_path), "--out", str(out := tmp_path / "out")])

    pen, brush = json.loads((out / "populations.json").read_bytes())
    assert (pen["name"], brush["name"], brush["writers"]) == ("pen", "brush", 6)
    assert all(least >= -np.log(6) - 0.01 for _, least, *_ in brush["bounds"])
    network = runtime.Network((out / "hand.onnx").read_bytes())
    [traits] = network.run(8, inks=hand.prepared(inks)[0])
    assert traits.shape == (len(inks), hand.SIZE - 1)
    first, second = traits[:, hand.BRUSH].reshape(6, 2, 10, -1).mean(axis=2).swapaxes(0, 1)
    assert (first @ second.T).argmax(axis=1).tolist() == list(range(6))


def test_the_language_prior_leaves_out_whatever_quotes_a_test_text(tmp_path):
    from calliindex.text.language import Language
    from training import language

    poems = [{"paragraphs": ["明月，明月。" * 20, "山水"]}, {"paragraphs": ["永和九年，歲在癸丑"]}]
    write_files(tmp_path, {"a.json": json.dumps(poems), "test.txt": "永和九年岁在癸丑"})
    paths = [tmp_path / "a.json", "--without", tmp_path / "test.txt", "--out", tmp_path / "l.npz"]
    language.main(list(map(str, paths)))
    counted = Language.load(tmp_path / "l.npz")
    assert "".join(map(chr, counted.characters)) == "山明月水"
    together, apart = counted.affinity(np.array([ord("明")]), np.array([ord("月"), ord("明")]))
    assert together > 0.5 > apart
