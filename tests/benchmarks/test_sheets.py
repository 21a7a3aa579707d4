import numpy as np
import pytest
from PIL import TiffImagePlugin

from calliindex.benchmarks import sheets
from calliindex.benchmarks.recognition.inputs import sheet_glyphs
from calliindex.errors import CalliindexError

COUNT = 1024 + 40
TESTED = {1025: "seal", 1026: "print", 1060: "cursive"}


def ink(number):
    glyph = np.zeros((128, 128), np.uint8)
    glyph[divmod(number, 128)] = 255
    return glyph


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    rows = [("永", TESTED.get(n, ""), n, "test" if n in TESTED else "train") for n in range(COUNT)]
    sheets.write(folder / "large.tif", [ink(n) for n in range(COUNT)], rows)
    sheets.write(folder / "small.tif", [ink(COUNT)], [("", "seal", COUNT, "train")])
    return folder


def test_glyphs_come_back_with_their_own_labels(folder):
    read = sheets.read([folder])
    assert read.hand.tolist() == [str(n) for n in range(COUNT + 1)]
    assert read.inks().reshape(len(read), -1).argmax(axis=1).tolist() == list(range(COUNT + 1))
    assert read.where(read.source == "small").style.tolist() == ["seal"]


def test_only_the_pages_that_hold_a_split_are_decoded(folder, monkeypatch):
    decoded, tobytes = [], TiffImagePlugin.TiffImageFile.tobytes
    monkeypatch.setattr(
        TiffImagePlugin.TiffImageFile,
        "tobytes",
        lambda tiff: decoded.append(tiff.tell()) or tobytes(tiff),
    )
    assert len(sheets.read([folder], "validation")) == 0
    assert np.array_equal(sheets.read([folder], "test").inks(), [ink(n) for n in TESTED])
    assert decoded == [1]


def test_glyphs_in_the_five_styles_are_asked_black_on_white(folder):
    seal, cursive = sheet_glyphs(folder, "test")
    assert (seal.style, cursive.style, seal.fields) == ("seal", "cursive", {"source": "large"})
    assert np.array_equal(cursive.pixels(), 255 - ink(1060))


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(CalliindexError, match="no glyph sheets"):
        sheets.read([tmp_path])
    (tmp_path / "scan.tif").touch()
    with pytest.raises(CalliindexError, match=r"scan\.tif and its CSV"):
        sheets.read([tmp_path])
