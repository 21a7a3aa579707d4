import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from calliindex.benchmarks import render
from calliindex.benchmarks.fonts import COMMON_CHARACTERS, FONTS, font_samples
from calliindex.errors import CalliindexError, UsageError
from calliindex.imaging.decode import decode
from calliindex.vocabulary import STYLES
from tests.prerequisites import missing


def bar(width):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 250))
    for corner in [(0, 500), (width, 500), (width, 250)]:
        pen.lineTo(corner)
    pen.closePath()
    return pen.glyph()


def write_font(path):
    """一 fills the em, 二 overflows it, 三 is empty, and any other character would draw a box."""
    glyphs = {".notdef": bar(250), "a": bar(1000), "b": bar(2000), "c": TTGlyphPen(None).glyph()}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord("一"): "a", ord("二"): "b", ord("三"): "c"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.save(path)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "SYSTEM_FOLDERS", ())
    (tmp_path / "nested").mkdir()
    for font in FONTS:
        write_font(tmp_path / "nested" / font.file_name)
    return tmp_path


def test_the_characters_are_level_1_of_gb2312():
    assert len(set(COMMON_CHARACTERS)) == 3755
    assert COMMON_CHARACTERS[0] + COMMON_CHARACTERS[-1] == "啊座"


def test_unmapped_and_empty_characters_are_left_out(folder):
    samples = font_samples([folder])
    assert [(s.style, s.character) for s in samples] == [(s, c) for s in STYLES for c in "二一"]
    assert len({sample.path for sample in samples}) == len(samples)


@pytest.mark.parametrize(("character", "ems"), [("一", 1), ("二", 2)])
def test_a_character_is_drawn_whole(folder, character, ems):
    pixels = decode(font_samples([folder], character)[0].data)
    assert (np.atleast_3d(pixels)[..., 0] < 128).sum() == ems * render.EM * render.EM / 4


def test_every_missing_font_is_named_with_its_origin(folder):
    (folder / "nested/ukai.ttc").unlink()
    (folder / "nested/eduli.woff2").unlink()
    with pytest.raises(UsageError, match=r"eduli\.woff2.*lianzi.*ukai\.ttc.*fonts-arphic-ukai"):
        font_samples([folder])


def test_a_mistyped_folder_is_named(folder):
    with pytest.raises(UsageError, match=r"no font folder at .*typo"):
        font_samples([folder, folder / "typo"])


@pytest.mark.parametrize("kept", [0, 8, 100, 300])
def test_a_truncated_font_is_named(folder, kept):
    path = folder / "nested/ukai.ttc"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(CalliindexError, match=r"ukai\.ttc cannot be read as a font"):
        font_samples([folder])


def test_the_real_fonts_render_quietly(shared, caplog):
    try:
        samples = font_samples([shared / "fonts"], "永们")
    except UsageError as error:
        missing(str(error))
    assert [s.style for s in samples if s.character == "永"] == list(STYLES)
    assert [s.style for s in samples if s.character == "们"] == ["seal", "standard"]
    assert not caplog.records
