"""Retrain the style encoder, calibrate it and export it. See docs/model-card.md."""

import argparse
import logging
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from calliindex.style.encoder import Encoder, Network
from training.style_encoder.corpus import Corpus, cached, from_crops, from_pages, join
from training.style_encoder.export import export
from training.style_encoder.fit import Recipe, fit
from training.style_encoder.heads import calibrate, discriminate_hands
from training.style_encoder.impostors import UNSEEN_IMPOSTORS, from_impostors
from training.style_encoder.measure import measure
from training.style_encoder.outline import fit_outline_head
from training.style_encoder.sampling import validation_groups
from training.style_encoder.typeset import from_fonts

SHIPPED = Path(__file__).parents[2] / "calliindex/style/weights"

log = logging.getLogger("style_encoder")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m training.style_encoder", description=__doc__)
    add = parser.add_argument
    add("--train", type=Path, required=True, help="labelled crops: a folder or an archive")
    add("--pages", type=Path, required=True, help="labelled pages; only split=train is used")
    add("--fonts", type=Path, required=True, help="the fonts that are not installed")
    add("--out", type=Path, default=SHIPPED, help="a folder; by default the package's own")
    add(
        "--work",
        type=Path,
        required=True,
        help="for glyphs, which later runs reuse, and checkpoints",
    )
    add("--steps", type=int, default=Recipe.steps)
    add("--seed", type=int, default=Recipe.seed)
    add("--threads", type=int, default=2)
    return parser.parse_args()


def prepare(options: argparse.Namespace) -> tuple[Corpus, Corpus]:
    """The glyphs to train on, and those of other groups to calibrate and measure on."""
    work, fonts = options.work, [options.fonts]
    work.mkdir(parents=True, exist_ok=True)
    crops = cached(work / "crops.npz", lambda: from_crops(options.train))
    pages = cached(work / "pages.npz", lambda: from_pages(options.pages))
    typeset = cached(work / "fonts.npz", lambda: from_fonts(fonts, np.random.default_rng(0)))
    others = cached(work / "impostors.npz", lambda: from_impostors(fonts, np.random.default_rng(0)))
    groups = validation_groups(crops)
    (work / "validation_groups.txt").write_text("\n".join(groups) + "\n", "utf-8")
    aside = [*groups, *UNSEEN_IMPOSTORS]
    everything, judged = join([crops, pages, typeset, others]), join([crops, others])
    return (
        everything.where(~np.isin(np.char.strip(everything.groups), aside)),
        judged.where(np.isin(judged.groups, aside)),
    )


def main() -> None:
    options = arguments()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(1)
    training, unseen = prepare(options)
    log.info("%d glyphs to train on, %d set aside", len(training), len(unseen))
    recipe = Recipe(steps=options.steps, seed=options.seed)
    for step, network in enumerate(fit(training, recipe), 1):
        if step % 50 == 0 or step == recipe.steps:
            log.info("step %d of %d", step, recipe.steps)
            weights = {name: value.contiguous() for name, value in network.state_dict().items()}
            save_file(weights, options.work / "checkpoint.safetensors")
    discriminate_hands(network, training, recipe.side, recipe.seed)
    calibrate(network, unseen, recipe.side)
    model = export(network, recipe.side)
    head = fit_outline_head(Network(model), training, unseen, recipe.seed).to_bytes()
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "encoder.onnx").write_bytes(model)
    (options.out / "outline.npz").write_bytes(head)
    log.info("on the groups set aside: %s", measure(Encoder(model, head), unseen))


if __name__ == "__main__":
    main()
