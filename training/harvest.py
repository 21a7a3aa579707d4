"""Write glyph sheets of what the finder and the ink network make of pictures.

The glyph network then learns from the very marks that it will be asked about. Their boxes and
their ink are model-labelled. See docs/training.md.
"""

import argparse
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from calliindex.benchmarks import sheets
from calliindex.benchmarks.fonts import COMMON_CHARACTERS
from calliindex.benchmarks.render import render
from calliindex.imaging.decode import Pixels
from calliindex.imaging.detect import detect, glance
from calliindex.imaging.ink import Glyph, find_ink, find_inks
from calliindex.imaging.segment import segment
from calliindex.networks.resize import resized
from calliindex.vocabulary import Layout, Role
from training import checkpoint, pictures, real
from training.compose import scenes
from training.compose.dice import Dice
from training.compose.stock import Stock
from training.glyph.corpus import draw_chances
from training.reader import alphabet

Found = tuple[Glyph | None, tuple[str, str, str, str]]
"""A glyph, and its `sheets.COLUMNS`."""

_MOST_OF_A_PAGE = 50
_MOST_OF_A_PICTURE = 40


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.harvest", description=__doc__)
    add = parser.add_argument
    add("--glyphs", type=Path, nargs="+", required=True, help="folders of glyph sheets")
    add("--pictures", type=Path, nargs="+", required=True, help=pictures.__doc__)
    add("--pages", type=Path, required=True, help="a folder of pages with their labels.csv")
    add("--scenes", type=int, default=10_000, help="how many glyphs to put on rough grounds")
    add("--font", nargs=2, action="append", default=[], metavar=("STYLE", "FILE"))
    add("--forms", type=Path, nargs="+", default=[], help="fonts that have traditional forms")
    add("--only", nargs="+", choices=["fonts", "forms", "pages", "pictures", "scenes"])
    add("--out", type=Path, required=True, help="a folder")
    options = parser.parse_args(arguments)
    glyphs = sheets.read(options.glyphs)
    stock = Stock(glyphs, [pictures.rgb(path) for path in pictures.listed(options.pictures)], 0)
    set_aside = set(glyphs.hand[glyphs.split == "validation"])
    harvests = {
        "fonts": _in_fonts(options.font),
        "forms": _in_forms(options.forms),
        "pages": _in_pages(options.pages, set_aside, stock.dice),
        "pictures": _in_pictures(options.pictures, stock.dice),
        "scenes": _in_scenes(glyphs, stock, options.scenes),
    }
    for name in options.only or harvests:
        if found := [(glyph.ink, row) for glyph, row in harvests[name] if glyph]:
            sheets.write(options.out / f"found-in-{name}.tif", *zip(*found, strict=True))


def _in_fonts(fonts: Iterable[tuple[str, str]]) -> Iterator[Found]:
    for style, file in fonts:
        for character, image in render(Path(file), COMMON_CHARACTERS).items():
            yield find_ink(np.asarray(image)), (character, style, Path(file).stem, "train")


def _in_forms(fonts: Iterable[Path]) -> Iterator[Found]:
    """Labelled with the very form that was drawn."""
    wanted = alphabet.untaught(checkpoint.note(checkpoint.FOLDER / "glyph.safetensors", "alphabet"))
    for file in fonts:
        for form, image in render(file, wanted).items():
            yield find_ink(np.asarray(image)), (form, "", file.stem, "train")


def _in_pages(folder: Path, set_aside: Collection[str], dice: Dice) -> Iterator[Found]:
    """The main text, as it is and from a small grey copy."""
    for pixels, row in real.labelled(folder, unless=()):
        # The only semi-cursive pages are of a work that is also among the test texts.
        is_aside = row["group"] in set_aside or row["style"] == "semi-cursive"
        labels = "", row["style"], row["group"], "validation" if is_aside else "train"
        main = segment(pixels, Layout.PAGE)[0].having(Role.MAIN)
        for one in dice.sample(main, min(len(main), _MOST_OF_A_PAGE)):
            yield one.glyph, labels
            if dice.chance(0.5):
                x, y, w, h = one.box
                part = pixels[max(0, y - 4) : y + h + 4, max(0, x - 4) : x + w + 4]
                yield find_ink(_roughened(part, dice)), labels


def _in_pictures(folders: Iterable[Path], dice: Dice) -> Iterator[Found]:
    """Whatever the finder boxes, and the ink of the whole and of some parts."""
    for split in ("train", "validation"):
        labels = "", "not-writing", "", split
        for pixels in _varied(pictures.listed(folders, set_aside=split == "validation"), dice):
            boxes = detect(pixels, glance(pixels)).listed()
            boxes = dice.sample(boxes, min(len(boxes), _MOST_OF_A_PICTURE))
            for _ in range(4):
                side = int(min(pixels.shape[:2]) * dice.scale(0.04, 0.6))
                y, x = (dice.randint(0, extent - side) for extent in pixels.shape[:2])
                boxes.append((x, y, side, side))
            yield from ((glyph, labels) for glyph in [find_ink(pixels), *find_inks(pixels, boxes)])


def _varied(paths: Iterable[Path], dice: Dice) -> Iterator[Pixels]:
    """Each picture, and then again on its side, in grey and at another size."""
    for pixels in map(pictures.rgb, paths):
        yield pixels
        scale, grey = dice.scale(0.4, 1.2), cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).T
        yield resized(np.array(grey, np.uint8), *(round(side * scale) for side in grey.shape[::-1]))


def _in_scenes(glyphs: sheets.Sheets, stock: Stock, count: int) -> Iterator[Found]:
    """Glyphs of every style on the same grounds, so that a rough outline points to none."""
    chances = draw_chances(glyphs) * (glyphs.split == "train") * (glyphs.style != "not-writing")
    for one in np.random.default_rng(1).choice(len(glyphs), count, p=chances / chances.sum()):
        style = str(glyphs.style[one])
        scene = scenes.single(stock, replace(stock.hand(style), glyphs=[one], squash=1, weight=0))
        (x, y, w, h), dice = scene.marks[0].box, stock.dice
        margin = int(max(w, h) * dice.uniform(0, 0.15))
        part = scene.pixels[
            max(0, y - margin) : y + h + margin, max(0, x - margin) : x + w + margin
        ]
        labels = str(glyphs.character[one]), style, str(glyphs.hand[one]), "train"
        yield find_ink(_roughened(part, dice) if dice.chance(0.7) else part), labels


def _roughened(pixels: Pixels, dice: Dice) -> Pixels:
    scale = min(1, dice.scale(12, 64) / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    grey = cv2.cvtColor(resized(pixels, width, height), cv2.COLOR_RGB2GRAY)
    _, saved = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, dice.randint(40, 90)))
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE), np.uint8)


if __name__ == "__main__":
    main()
