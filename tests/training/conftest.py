import csv
import importlib.util
import zipfile
from importlib import resources

import cv2
import numpy as np
import pytest

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink
from calliindex.vocabulary import STYLES
from tests.prerequisites import missing


@pytest.fixture(scope="session", autouse=True)
def _pytorch():
    if importlib.util.find_spec("torch") is None:
        missing("the training extra is not installed")


@pytest.fixture(scope="session")
def glyphs(tmp_path_factory, _pytorch):
    """A small sheet of the sample's characters, with every kind and both splits."""
    from calliindex.benchmarks import sheets

    with zipfile.ZipFile(resources.files("calliindex") / "sample/library.zip") as archive:
        rows = list(csv.DictReader(archive.read("labels.csv").decode().splitlines()))
        inks = {
            style: [find_ink(decode(archive.read(row["path"]))).ink for row in own[:8]]
            for style in STYLES
            for own in [[row for row in rows if row["style"] == style]]
        }
    blots = [
        cv2.circle(np.zeros((128, 128), np.uint8), (64, 64), 20 + n, 255, -1) for n in range(8)
    ]
    inks |= {"print": inks["standard"], "": inks["cursive"], "not-writing": blots}
    labels = [
        ("一二"[n % 2], style, f"hand {style}", "train" if n < 6 else "validation")
        for style in inks
        for n in range(8)
    ]
    folder = tmp_path_factory.mktemp("glyphs")
    sheets.write(
        folder / "calligraphers.tif", [ink for own in inks.values() for ink in own], labels
    )
    return folder


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for number in range(3):
        coarse = np.random.default_rng(number).integers(0, 255, (9, 12, 3), np.uint8)
        cv2.imwrite(folder / f"{number}.jpg", cv2.resize(coarse, (240, 180)))
    return folder
