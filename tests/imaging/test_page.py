import tracemalloc
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from calliindex.benchmarks.pages.compose import DESIGNS, VERMILION, Design, compose
from calliindex.containers import overlap
from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink, find_inks
from calliindex.imaging.page import Cell, Cutting, Role, crop, cut
from calliindex.imaging.segment import segment
from calliindex.imaging.turning import turned
from calliindex.networks.resize import resized
from calliindex.vocabulary import STYLES, Layout
from tests.support import page_of, sample_images


def drawn(*strokes, width=9):
    lines = [np.reshape(stroke, (-1, 2)) for stroke in strokes]
    return cv2.polylines(np.zeros((128, 128), np.uint8), lines, False, 255, width, cv2.LINE_AA)


CROSS = [(14, 44, 114, 38), (64, 10, 62, 118)]
SWEEPS = [(60, 44, 40, 84, 12, 106), (66, 44, 88, 84, 116, 104)]
INKS = [
    drawn(*CROSS, *SWEEPS, (42, 96, 86, 94)),
    drawn(*CROSS, (24, 84, 26, 20, 102, 16, 98, 82, 24, 84)),
    drawn(*CROSS, *SWEEPS, (34, 18, 96, 14)),
    drawn(
        (36, 10, 12, 60), (28, 40, 28, 118), (50, 40, 116, 36), (82, 12, 82, 110, 50, 112, 116, 108)
    ),
]
IN_PIECES = {
    "three": drawn((28, 24, 100, 20), (36, 62, 92, 60), (12, 106, 116, 102)),
    "eight": drawn((48, 34, 36, 78, 10, 104), (72, 22, 90, 76, 118, 102)),
    "river": drawn((28, 16, 26, 80, 14, 112), (64, 24, 64, 96), (104, 10, 104, 118)),
    "one": drawn((10, 66, 118, 60)),
    "compound": INKS[3],
}


def main_boxes(cutting):
    return [cell.box for cell in cutting.cells if cell.role == Role.MAIN]


def assert_cut_as(pixels, boxes):
    cutting = cut(pixels)
    found = main_boxes(cutting)
    assert cutting.is_page
    assert len(found) == len(boxes)
    assert min(map(overlap, found, boxes)) > 0.6


@pytest.mark.parametrize("name", DESIGNS)
def test_every_character_is_found_in_reading_order(name):
    page = compose(INKS, DESIGNS[name])
    assert_cut_as(page.pixels, page.boxes)


@pytest.mark.parametrize("side", [96, 700])
@pytest.mark.parametrize("name", IN_PIECES)
def test_a_character_in_several_pieces_stays_whole(name, side):
    pixels = cv2.resize(255 - IN_PIECES[name], (side, side))
    assert cut(pixels) == Cutting(False, [Cell((0, 0, side, side))])
    assert crop(pixels, cut(pixels).cells[0]) is pixels


def test_the_layout_overrules_the_guess():
    assert not cut(compose(INKS, Design()).pixels, Layout.CHARACTER).is_page
    alone = compose(INKS[:1], Design(lines=1, length=1))
    cutting = cut(alone.pixels, Layout.PAGE)
    assert cutting.is_page
    assert [overlap(box, alone.boxes[0]) > 0.8 for box in main_boxes(cutting)] == [True]


@pytest.mark.parametrize("layout", [Layout.AUTO, Layout.PAGE])
def test_a_blank_sheet_has_no_cells(layout):
    sheet = np.random.default_rng(0).normal(np.linspace(150, 220, 700), 4, (900, 700))
    assert cut(sheet.astype(np.uint8), layout).cells == []


def test_a_texture_is_not_writing():
    noise = cv2.resize(np.random.default_rng(0).normal(size=(150, 150)), (800, 800))
    assert cut(np.where(noise > 0.8, 30, 220).astype(np.uint8), Layout.PAGE).cells == []


@pytest.mark.parametrize(("size", "role"), [(30, Role.CAPTION), (64, Role.MAIN)])
def test_a_side_column_is_a_caption_only_when_small(size, role):
    page = compose(INKS, Design(lines=3, length=5, size=90))
    side = compose(INKS, Design(lines=1, length=5, size=size)).pixels
    side = np.pad(side, ((0, len(page.pixels) - len(side)), (0, 0), (0, 0)), mode="edge")
    cells = cut(np.hstack([side, page.pixels])).cells
    assert [cell.role for cell in cells] == [Role.MAIN] * 15 + [role] * 5


def test_a_seal_is_kept_apart():
    page = compose(INKS, Design(length=4, gap=(0.1, 0.15)))
    corner = page.pixels[-70:-10, 20:80]
    corner[cv2.resize(INKS[1], (60, 60)) < 128] = VERMILION
    *text, seal = cut(page.pixels).cells
    assert [cell.role for cell in text] == [Role.MAIN] * 16
    assert seal.role == Role.SEAL
    assert overlap(seal.box, (20, len(page.pixels) - 70, 60, 60)) > 0.8


def test_a_sparse_sheet_of_faint_pen_writing():
    sheet, boxes = np.zeros((6 * 64, 8 * 64), np.uint8), []
    inks = [*INKS, IN_PIECES["three"], IN_PIECES["eight"]]
    for index, (column, row) in enumerate(np.ndindex(8, 6)):
        ink = cv2.resize(inks[(index + column) % 6], (22, 22), interpolation=cv2.INTER_AREA) // 3
        x, y = 64 * (7 - column) + 20, 64 * row + 20
        sheet[y : y + 22, x : x + 22] = ink
        left, top, width, height = cv2.boundingRect(ink // 16)
        boxes.append((x + left, y + top, width, height))
    assert_cut_as(sheet, boxes)


def test_a_scroll_is_cut_in_tiles_with_each_character_once():
    page = compose(INKS, Design(lines=90, length=3, size=60, aligned=True))
    assert_cut_as(page.pixels, page.boxes)


def test_small_writing_on_a_large_canvas_takes_little_memory():
    page = compose(INKS, Design(size=70, aligned=True))
    canvas = np.full((5000, 6000), 215, np.uint8)
    height, width = page.pixels.shape[:2]
    canvas[2300 : 2300 + height, 2800 : 2800 + width] = page.pixels[..., 1]
    tracemalloc.start()
    try:
        assert_cut_as(canvas, [(x + 2800, y + 2300, w, h) for x, y, w, h in page.boxes])
        assert tracemalloc.get_traced_memory()[1] < canvas.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("tones", [{}, {"ink": (240, 240, 240), "paper": (20, 20, 20)}])
def test_a_crop_shows_its_character_without_the_neighbours(tones):
    page = compose(INKS[:1], replace(DESIGNS["Close columns"], gap=(0.02, 0.03), **tones))
    x, y, w, h = page.boxes[3]
    part = crop(page.pixels, Cell((x, y, w, h)))
    margin = (len(part) - h) // 2
    assert np.ptp(part[: margin - 3, :, 1]) < 60
    assert overlap(find_ink(part).box, (margin, margin, w, h)) > 0.9


@settings(max_examples=60)
@given(
    st.tuples(*[st.sampled_from([1, 2, 8, 9, 30, 75, 200, 450])] * 2),
    st.integers(1, 40),
    st.integers(0, 999),
    st.sampled_from(Layout),
)
def test_any_picture_gives_cells_that_lie_inside_it(shape, grain, seed, layout):
    coarse = np.random.default_rng(seed).random((shape[0] // grain + 1, shape[1] // grain + 1, 3))
    pixels = cv2.resize((coarse > 0.25).astype(np.uint8) * 255, shape[::-1])
    pixels = pixels[..., 0] if seed % 2 else pixels
    for cell in cut(pixels, layout).cells:
        x, y, w, h = cell.box
        assert 0 <= x < x + w <= shape[1]
        assert 0 <= y < y + h <= shape[0]
        assert crop(pixels, cell).ndim == pixels.ndim


@pytest.mark.parametrize("archive", ["styles-train", "calligraphers", "writers"])
def test_real_characters_are_seldom_taken_for_pages(shared, archive):
    with zipfile.ZipFile(shared / "data" / f"{archive}.zip") as files:
        names = sorted(n for n in files.namelist() if n.endswith((".jpg", ".png", ".gif")))
        verdicts = [cut(decode(files.read(n))).is_page for n in names[:: len(names) // 250]]
    assert np.mean(verdicts) < 0.01


def test_dense_calligraphy_keeps_every_character():
    pixels = decode(page_of((sample_images("standard") * 30)[:420], rows=20))
    assert len(main_boxes(cut(pixels))) == 420


@pytest.mark.parametrize("size", [18, 26, 90])
def test_latin_print_has_no_cells(size):
    letters = np.random.default_rng(0).choice(list("etaoinshrdlucmfwyp    "), (14, 50))
    sheet, font = Image.new("L", (700, 500), 255), ImageFont.load_default(size)
    ImageDraw.Draw(sheet).text((30, 30), "\n".join(map("".join, letters)), 0, font, spacing=12)
    assert cut(np.asarray(sheet)).cells == []


@pytest.mark.parametrize("strength", [0.12, 0.5])
@pytest.mark.parametrize("style", ["clerical", "standard", "semi-cursive"])
def test_show_through_is_not_writing(style, strength):
    front = decode(page_of(sample_images(style)[:12]))
    back = 235 - strength * cv2.GaussianBlur(255 - front, (0, 0), 1.5)[:, ::-1]
    assert cut(back.astype(np.uint8)).cells == []


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("style", ["seal", "standard", "cursive"])
def test_a_turned_page_is_read_as_the_upright_one(style, quarters):
    pixels = decode(page_of(sample_images(style)[:12]))
    upright, said = segment(pixels)
    found, said_turned = segment(np.ascontiguousarray(np.rot90(pixels, quarters)))
    assert (upright.turn, found.turn) == (0, 360 - 90 * quarters)
    assert len(found.characters) == 12
    assert (said.shapes @ said_turned.shapes.T).argmax(axis=1).tolist() == list(range(12))


def test_a_rubbing_on_a_wide_white_ground_is_no_stamp():
    rubbing = 255 - decode(page_of(sample_images("standard")[:16]))
    cells = cut(cv2.copyMakeBorder(rubbing, 20, 900, 20, 700, 0, value=(255,) * 3)).cells
    assert [cell.role for cell in cells] == [Role.MAIN] * 16


@pytest.mark.parametrize("turn", [0, 90, 11])
def test_a_stored_box_gives_the_glyph_that_was_first_found(turn):
    pixels = turned(decode(page_of(sample_images("clerical")[:12])), turn)
    found, _ = segment(pixels)
    assert found.turn % 360 == pytest.approx(-turn % 360, abs=2)
    again = find_inks(pixels, [one.box for one in found.characters], found.turn)
    assert len(again) == 12
    assert all((a.ink == b.glyph.ink).all() for a, b in zip(again, found.characters, strict=True))


def test_a_page_of_one_character_keeps_it():
    crops = [decode(sample_images(style)[0]) for style in STYLES]
    assert [len(cut(pixels, Layout.PAGE).cells) for pixels in crops] == [1] * len(crops)


def test_a_short_row_of_pen_writing_reads_from_the_left(shared):
    with zipfile.ZipFile(shared / "data/faults.zip") as archive:
        line = decode(archive.read("pen-lines/004-line.png"))
    lefts = [box[0] for box in main_boxes(cut(line[:, : line.shape[1] // 4]))]
    assert 3 < len(lefts) <= 10
    assert lefts == sorted(lefts)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_shrinking_a_turned_view_does_not_copy_it(quarters):
    pixels = (
        np.random.default_rng(0).integers(0, 255, (40, 60, 3), np.uint8).repeat(32, 0).repeat(32, 1)
    )
    view = np.rot90(pixels, quarters)
    size = view.shape[1] // 16, view.shape[0] // 16
    expected = resized(view.copy(), *size)
    tracemalloc.start()
    try:
        assert (resized(view, *size) == expected).all()
        assert tracemalloc.get_traced_memory()[1] < pixels.nbytes / 10
    finally:
        tracemalloc.stop()
